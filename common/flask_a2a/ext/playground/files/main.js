// Starts the playground, and joins each control to what it does. Read on in user.js.

import { readAddress, writeAddress } from "./address.js";
import { Agent } from "./agent.js";
import { showCard } from "./card.js";
import { clearDraft, submit, submitFields } from "./composer.js";
import { byId, ignoreSecondClick, passFocusToMessage, shortId } from "./dom.js";
import { attempt } from "./problem.js";
import { showSkillForm } from "./skill-form.js";
import { User } from "./user.js";
import { clearWire } from "./wire.js";

const versionButtons = [...byId("versions").children];
const versions = versionButtons.map((each) => each.value);
const agent = new Agent();
agent.version = versionIn(readAddress());
let user = new User(agent, typedToken(), readAddress(), draw);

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
  const version = agent.version === versions[0] ? undefined : agent.version;
  writeAddress({ ...conversation.address, version });
}

function versionIn({ version }) {
  return versions.includes(version) ? version : versions[0];
}

/** Asks the agent for what the user has there. */
function loadUser() {
  user.list.refresh();
  attempt(() => user.conversation.load());
}

function typedToken() {
  return byId("token")
    .value.trim()
    .replace(/^Bearer\s+/i, "");
}

function changeUser() {
  if (typedToken() === user.token) return;
  // The conversation in the URL, and a message that was refused, still wait for a good token.
  const isSigningIn = !user.connection.isSignedIn;
  user.leave();
  user = new User(agent, typedToken(), isSigningIn ? readAddress() : {}, draw);
  clearWire();
  draw();
  byId("task-id").value = "";
  attempt(async () => {
    if (isSigningIn) return;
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
  attempt(() => sender(null)({ parts: [{ text }], skillId }));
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
  if (event.inputType === "insertFromPaste") loadUser();
};
byId("token").onchange = () => {
  changeUser();
  loadUser();
};
byId("refresh").onclick = () => user.list.refresh();
byId("skill").onchange = () => attempt(drawSkillForm);
byId("start-over").onclick = () => {
  attempt(() => user.goTo({}));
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
window.onpopstate = () => {
  agent.version = versionIn(readAddress());
  attempt(() => user.goTo(readAddress()));
};
history.scrollRestoration = "manual"; // A conversation scrolls into view as it opens.
document.addEventListener("click", ignoreSecondClick, { capture: true });

draw();
byId("submit").disabled = false;
loadUser();
attempt(async () => {
  showCard(await agent.card, sendExample);
  await drawSkillForm();
});
