// Starts the playground, and joins each control to what it does. Read on in conversation.js.

import { Agent } from "./agent.js";
import { showCard } from "./card.js";
import { submit } from "./composer.js";
import { Conversation } from "./conversation.js";
import { byId } from "./dom.js";
import { listTasks } from "./earlier.js";
import { Refusal } from "./http.js";

const versionButtons = [...byId("versions").children];
const agent = new Agent();
const conversation = new Conversation(agent, attempt);

async function attempt(action) {
  byId("problem").textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    const broke = `The call broke off (${error.message}). A task outlives its call: press Get, or list the tasks.`;
    byId("problem").textContent = error instanceof Refusal ? error.message : broke;
  }
}

function chooseVersion(version) {
  agent.version = version;
  for (const each of versionButtons) each.ariaPressed = each.value === version;
}

function sendExample(text, skillId) {
  byId("skill").value = skillId;
  byId("composer").scrollIntoView({ block: "nearest" });
  attempt(() => conversation.send({ parts: [{ text }], skillId }, null));
}

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    attempt(action);
  };
}

onSubmit("composer", () => submit((draft) => conversation.send(draft)));
onSubmit("open-by-id", () => conversation.reopen(byId("task-id").value.trim()));
byId("earlier").onclick = ({ target }) => {
  if (target.matches("button")) attempt(() => conversation.reopen(target.value));
};
byId("list").onclick = () => attempt(() => listTasks(agent));
byId("list").hidden = !versionButtons.some((each) => each.value === "1.0");
byId("start-over").onclick = () => attempt(() => conversation.startOver());
byId("skip-question").onclick = () => {
  conversation.answerNext(undefined);
  byId("text").focus();
};
for (const each of versionButtons) {
  each.onclick = () => {
    if (each.value === agent.version) return;
    chooseVersion(each.value);
    attempt(() => conversation.repeat?.());
  };
}

chooseVersion(versionButtons[0].value);
byId("submit").disabled = false;
attempt(async () => showCard(await agent.card, sendExample));
