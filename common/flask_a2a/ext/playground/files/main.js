// Starts the playground, and joins each control to what it does. Read on in user.js.

import { Agent } from "./agent.js";
import { showCard } from "./card.js";
import { clearDraft, submit, submitFields } from "./composer.js";
import { byId, passFocusToMessage, shortId } from "./dom.js";
import { attempt } from "./problem.js";
import { showSkillForm } from "./skill-form.js";
import { User } from "./user.js";
import { clearWire } from "./wire.js";

const versionButtons = [...byId("versions").children];
const agent = new Agent();
agent.version = versionButtons[0].value;
let user = new User(agent, typedToken(), draw);

/** Makes the page show the state. A task, and the list, draw their own insides. */
function draw() {
  const { conversation, list } = user;
  const { asking, onSwitch } = conversation;
  const show = (id, node) => node.parentNode || byId(id).replaceChildren(node);
  show("tasks", conversation.node);
  show("conversations", list.node);
  list.markOpen(conversation.id);
  byId("answering").hidden = !asking;
  byId("answering-id").textContent = asking ? shortId(asking.id) : "";
  byId("skill-form").hidden = Boolean(asking);
  byId("switch-effect").textContent = onSwitch?.words ?? "The version for the next call";
  for (const each of versionButtons) each.ariaPressed = each.value === agent.version;
}

function typedToken() {
  return byId("token")
    .value.trim()
    .replace(/^Bearer\s+/i, "");
}

function changeUser() {
  if (typedToken() === user.token) return;
  // A message that was refused for want of a good token is still to be sent.
  const keepsDraft = !user.connection.isSignedIn;
  user.leave();
  user = new User(agent, typedToken(), draw);
  clearWire();
  draw();
  byId("task-id").value = "";
  attempt(async () => {
    if (keepsDraft) return;
    clearDraft();
    await drawSkillForm();
  });
}

/** Sends to the conversation that is open at this moment, even if a file takes time to read. */
function sender(asking) {
  const { conversation } = user;
  return async (draft) => {
    const form = byId("skill-form");
    const wasOpen = form.open;
    form.open = false; // It makes way for the answer.
    try {
      await conversation.send(draft, asking);
    } catch (error) {
      if (!error.wasAccepted) form.open = wasOpen;
      throw error;
    }
  };
}

function sendExample(text, skillId) {
  if (byId("skill").value !== skillId) {
    byId("skill").value = skillId;
    attempt(drawSkillForm).then(() => (byId("skill-form").open = false));
  }
  attempt(() => sender(null)({ parts: [{ text }], skillId }));
  byId("composer").scrollIntoView({ block: "nearest" });
}

async function drawSkillForm() {
  showSkillForm(await agent.card, (data, skillId) => {
    passFocusToMessage();
    attempt(() => submitFields(data, skillId, sender(null)));
  });
}

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    attempt(action);
  };
}

onSubmit("composer", () => submit(sender()));
onSubmit("open-by-id", () => user.open(byId("task-id").value.trim()));
byId("token").oninput = (event) => {
  changeUser();
  // A token that is being typed is not sent until it is whole.
  if (event.inputType === "insertFromPaste") user.list.refresh();
};
byId("token").onchange = () => {
  changeUser();
  user.list.refresh();
};
byId("refresh").onclick = () => user.list.refresh();
byId("skill").onchange = () => attempt(drawSkillForm);
byId("start-over").onclick = () => {
  attempt(() => user.startOver());
  byId("skill-form").open = true;
};
byId("skip-question").onclick = () => {
  user.conversation.answerNext(undefined);
  byId("text").focus();
};
for (const each of versionButtons) {
  each.onclick = () => {
    if (each.value === agent.version) return;
    agent.version = each.value;
    draw();
    attempt(() => user.conversation.onSwitch?.action());
  };
}

draw();
byId("submit").disabled = false;
user.list.refresh();
attempt(async () => {
  showCard(await agent.card, sendExample);
  await drawSkillForm();
});
