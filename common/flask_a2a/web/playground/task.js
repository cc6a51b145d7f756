// One task on the page, laid out as the object is: its history, its artifacts and its status.

import { button, duration, element, shortId } from "./dom.js";
import { isRunning, isWaiting } from "./events.js";
import { gist, showParts } from "./parts.js";

export class TaskView {
  id;
  contextId;
  title;
  status;
  /** Marks the open call, if there is one, that brings this task's events. */
  feed;

  #name = element("code");
  #history = element("div.history");
  #artifacts = element("div.artifacts");
  #statusMessage = element("div.status-message");
  #timeline = element("ol.timeline", { ariaLabel: "States" });
  #artifactsByKey = new Map();
  #started;
  #cancel;

  constructor({ onGet, onCancel }) {
    this.#cancel = button("Cancel", onCancel);
    const getButton = button("Get", onGet);
    const bar = element("div.bar", element("h3", "Task ", this.#name), getButton, this.#cancel);
    const pieces = [this.#history, this.#artifacts, this.#statusMessage, this.#timeline];
    this.node = element("article.task.pending", bar, ...pieces);
  }

  /** Shows what the user is sending, after the question that it answers. Returns how to undo that. */
  showSent(message) {
    const question = [...this.#statusMessage.children];
    const sent = messageView(message);
    this.title ??= gist(message);
    this.#history.append(...question, sent);
    return () => {
      sent.remove();
      this.#statusMessage.append(...question);
    };
  }

  apply(event) {
    this.contextId ??= event.contextId;
    if (event.kind === "message") {
      this.node.className = "task bare";
      this.#history.append(messageView(event.message, "Agent’s message, with no task"));
      return;
    }
    if (!this.id) {
      this.id = this.#name.title = event.taskId;
      this.#name.textContent = shortId(this.id);
      this.node.className = "task";
    }
    if (event.kind === "task") this.#replaceAll(event);
    for (const artifact of event.artifacts) this.#showArtifact(artifact, event.append);
    if (event.status) this.#showStatus(event.status);
  }

  #replaceAll({ history, status }) {
    this.#artifacts.replaceChildren();
    this.#artifactsByKey.clear();
    if (!history) return;
    this.title ??= gist(history[0]);
    // A question or a reason is both the status's message and the last of the history.
    const earlier =
      status.message && history.at(-1).role === "agent" ? history.slice(0, -1) : history;
    this.#history.replaceChildren(...earlier.map((message) => messageView(message)));
  }

  #showArtifact({ key, name, parts }, append) {
    let node = this.#artifactsByKey.get(key);
    if (!node) {
      node = this.#artifacts.appendChild(element("div.artifact"));
      // Under its position too, in case the task is carried on in 0.1.
      this.#artifactsByKey.set(key, node).set(this.#artifacts.childElementCount - 1, node);
    }
    if (!append) node.replaceChildren(element("h4", name ? `Artifact: ${name}` : "Artifact"));
    showParts(node, parts, append);
  }

  #showStatus(status) {
    const { state, message, time } = status;
    this.#started ??= time;
    if (state !== this.status?.state) {
      const elapsed = this.status && element("span.quiet", duration(time - this.#started));
      const step = element(`span.state.${state}`, state);
      this.#timeline.append(element("li", step, elapsed));
    }
    this.status = status;
    const label = isRunning(state) ? "Progress" : isWaiting(state) ? "Question" : "Reason";
    this.#statusMessage.replaceChildren(...(message ? [messageView(message, label)] : []));
    this.#cancel.hidden = !isRunning(state) && !isWaiting(state);
  }
}

function messageView({ role, parts }, label = role === "user" ? "You" : "Agent") {
  return showParts(element(`div.message.${role}`, element("h4", label)), parts);
}
