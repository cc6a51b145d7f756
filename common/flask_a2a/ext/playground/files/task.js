// One task on the page: its history, its steps, its artifacts and its status.

import { button, copyButton, duration, element, shortId } from "./dom.js";
import { isRunning, isWaiting } from "./events.js";
import { questionForm } from "./form.js";
import { showParts } from "./parts.js";

export class TaskView {
  /** The id that is shown. If a 0.1 client named the task, it is that name. */
  id;
  /** The id that the agent gave it, once the page has needed that. */
  ownId;
  contextId;
  status;
  /** The params of the send that started it, if this page did. */
  startedBy;

  #name = element("code");
  #history = element("div.history");
  #steps = element("ol", { ariaLabel: "Steps" });
  #artifacts = element("div.artifacts");
  #statusMessage = element("div.status-message");
  #form = element("div");
  #timeline = element("ol.timeline", { ariaLabel: "States" });
  #artifactsByKey = new Map();
  #sent = [];
  #isBare = false;
  #started;
  #actions;
  #buttons;

  constructor(id, ownId, actions) {
    this.id = id;
    this.ownId = ownId;
    this.#actions = actions;
    this.#buttons = {
      copy: copyButton("Copy id", () => this.id),
      get: button("Get", actions.get),
      cancel: button("Cancel", actions.cancel),
      again: button("Send again", () => actions.sendAgain(this.#sent[0])),
    };
    const { copy, get, cancel, again } = this.#buttons;
    this.node = element(
      "article.task",
      element("div.bar", element("h3", "Task ", this.#name), copy, get, cancel),
      this.#history,
      element("div.steps", this.#steps),
      this.#artifacts,
      this.#statusMessage,
      this.#form,
      // Far from Cancel, so that it never takes that one's place under the pointer.
      element("div.foot.row", this.#timeline, again),
    );
    this.#drawBar();
  }

  get isFinished() {
    return Boolean(this.status) && !isRunning(this.status.state) && !isWaiting(this.status.state);
  }

  reveal() {
    this.node.scrollIntoView({ block: "nearest" });
  }

  /** The id names another task from here on, so this one cannot be asked about. */
  giveUpId() {
    this.#buttons.get.remove();
    this.#buttons.copy.remove();
    this.#name.after(element("span.quiet", " (a later task has this id)"));
  }

  /** Shows what the user is sending, after the question that it answers. Returns how to undo that. */
  showSent(message) {
    const question = [...this.#statusMessage.children];
    const sent = this.#messageView(message);
    this.#sent.push(message);
    this.#history.append(...question, sent);
    this.#form.hidden = true;
    return () => {
      sent.remove();
      this.#sent.pop();
      this.#statusMessage.append(...question);
      this.#form.hidden = false;
    };
  }

  apply(event) {
    this.contextId ??= event.contextId;
    if (this.#isBare) return;
    const bare = this.status ? undefined : bareMessage(event);
    if (bare) {
      this.#isBare = true;
      this.node.className = "task bare";
      this.#history.append(this.#messageView(bare, "Agent’s message, with no task"));
      return;
    }
    this.id ??= event.taskId;
    if (event.kind === "task") this.#replaceAll(event);
    for (const artifact of event.artifacts) this.#showArtifact(artifact, event.append);
    if (event.status) this.#showStatus(event.status);
  }

  #drawBar() {
    const { copy, get, cancel, again } = this.#buttons;
    this.node.classList.toggle("pending", !this.status);
    this.#name.title = this.id ?? "";
    this.#name.textContent = shortId(this.id ?? "");
    copy.hidden = get.hidden = !this.id;
    const isBeingFetched = Boolean(this.id) && !this.status;
    cancel.hidden = this.isFinished || isBeingFetched;
    again.hidden = !this.isFinished || this.status.state === "completed" || !this.#sent.length;
  }

  #replaceAll({ history, status }) {
    this.#artifacts.replaceChildren();
    this.#artifactsByKey.clear();
    if (!history) return;
    this.#sent = history.filter(({ role }) => role === "user");
    // A question or a reason is both the status's message and the last of the history.
    const earlier =
      status.message && history.at(-1).role === "agent" ? history.slice(0, -1) : history;
    this.#history.replaceChildren(...earlier.map((message) => this.#messageView(message)));
  }

  #showArtifact({ key, name, parts }, append) {
    let node = this.#artifactsByKey.get(key);
    if (!node) {
      node = this.#artifacts.appendChild(element("div.artifact"));
      // Under its position too, in case the task is carried on in 0.1.
      this.#artifactsByKey.set(key, node).set(this.#artifacts.childElementCount - 1, node);
    }
    if (!append) node.replaceChildren(element("h4", name ? `Artifact: ${name}` : "Artifact"));
    showParts(node, parts, { joinText: append, toHtml: this.#actions.toHtml });
  }

  #showStatus(status) {
    // A get repeats the last status. Drawing it again would empty a form that is being filled in.
    if (this.isFinished || JSON.stringify(status) === JSON.stringify(this.status)) return;
    const { state, message, time } = status;
    this.#started ??= time;
    const elapsed = () => element("span.quiet", duration(time - this.#started));
    if (state !== this.status?.state) {
      const step = element(`span.state.${state}`, state);
      this.#timeline.append(element("li", step, this.status && elapsed()));
    }
    this.status = status;
    this.#drawBar();
    this.#statusMessage.replaceChildren();
    this.#form.replaceChildren();
    if (!message) return;
    if (isRunning(state)) {
      this.#steps.append(element("li", showParts(element("div"), message.parts), elapsed()));
    } else if (isWaiting(state)) {
      this.#statusMessage.append(this.#messageView(message, "Question"));
      this.#showForm(message);
    } else {
      this.#statusMessage.append(this.#messageView(message, "Reason"));
    }
  }

  #showForm({ parts }) {
    const schema = parts.map(schemaIn).find(Boolean);
    if (!schema) return;
    const question = parts.map(({ text }) => text ?? "").join("");
    const given = this.#sent.at(-1)?.parts.find((part) => "data" in part)?.data;
    const answer = (data) => this.#actions.answer({ parts: [{ data }] });
    this.#form.append(questionForm(schema, question, given, answer));
    this.#form.hidden = false;
  }

  #messageView(message, label = speakerOf(message)) {
    const { role, parts } = message;
    const node = element(`div.message.${role}`, element("h4", label));
    if (role === "user") return showParts(node, parts, { foldEarly: true });
    const shown = parts.filter((part) => !schemaIn(part));
    return showParts(node, shown, { toHtml: this.#actions.toHtml });
  }
}

function speakerOf({ role, skillId }) {
  if (role !== "user") return "Agent";
  return skillId ? `You, to the skill ${skillId}` : "You";
}

const schemaIn = ({ data }) => (data?.schema?.properties ? data.schema : undefined);

/** A first reply that is no task. 0.1 has no such reply, and sends artifacts with no history. */
function bareMessage({ message, artifacts, history }) {
  if (message || history || !artifacts.length) return message;
  return { role: "agent", parts: artifacts.flatMap(({ parts }) => parts) };
}
