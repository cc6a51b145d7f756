// What the user can do with tasks, each as the A2A calls that it takes.

import { byId, shortId } from "./dom.js";
import { rememberTask } from "./earlier.js";
import { isRunning, isWaiting, readEvent } from "./events.js";
import { Refusal } from "./http.js";
import { TaskView } from "./task.js";
import { VERSIONS } from "./versions.js";

// A browser opens six connections to a host, and a cancel must find one free.
const MOST_FOLLOWED = 4;

export class Conversation {
  #agent;
  #attempt;
  #contextId;
  #views = [];
  #hangUp = new AbortController();
  /** The task whose question the next message answers. */
  #asking;
  /** Makes the last call again, after a switch of version. */
  repeat;

  /** `attempt` runs an action, and tells the user if it fails. */
  constructor(agent, attempt) {
    this.#agent = agent;
    this.#attempt = attempt;
    this.startOver();
  }

  startOver() {
    this.#hangUp.abort();
    this.#hangUp = new AbortController();
    this.#contextId = undefined;
    this.#views = [];
    byId("tasks").replaceChildren();
    this.answerNext(undefined);
    this.#onSwitch(undefined);
  }

  answerNext(view) {
    this.#asking = view;
    byId("answering").hidden = !view;
    byId("answering-id").textContent = view ? shortId(view.id) : "";
  }

  /** Sends an answer if a task has asked for one, and otherwise starts a task. */
  async send(draft, asking = this.#asking) {
    if (this.#views.filter((view) => view.feed).length >= MOST_FOLLOWED) {
      throw new Refusal(`${MOST_FOLLOWED} tasks are running. Wait for one, or cancel it.`);
    }
    const view = asking || this.#addView();
    const params = VERSIONS[this.#agent.version].sendParams({
      parts: draft.parts,
      taskId: view.id,
      contextId: view.contextId ?? this.#contextId,
      metadata: draft.skillId && !asking ? { skillId: draft.skillId } : undefined,
    });
    view.contextId ??= params.sessionId; // A 0.1 stream does not repeat it.
    const statusBefore = view.status;
    const unshow = view.showSent({ role: "user", parts: draft.parts });
    byId("tasks").parentElement.scrollTop = 0; // The scroller counts from its bottom.
    this.answerNext(undefined);
    if (asking) this.#getOnSwitch(view);
    else this.#onSwitch(() => this.send(draft, null), "Switching makes the same call again");
    try {
      await this.#call(view, byId("stream").checked ? "stream" : "send", params);
    } catch (error) {
      error.wasAccepted = view.status !== statusBefore || error.name === "AbortError";
      if (!error.wasAccepted) {
        unshow();
        if (asking) this.answerNext(view);
        else view.node.remove();
        this.#onSwitch(undefined);
      }
      throw error;
    }
  }

  /** Goes back to an earlier task, and to the conversation that it belongs to. */
  async reopen(id) {
    const shown = this.#views.find((view) => view.id === id);
    if (shown) {
      shown.node.scrollIntoView({ block: "nearest" });
      return this.#get(shown);
    }
    for await (const result of this.#agent.call("get", { id })) {
      this.startOver();
      const view = this.#addView();
      this.#apply(view, readEvent(result));
      await this.#catchUp(view);
    }
  }

  async #get(view) {
    await this.#call(view, "get", { id: view.id });
    await this.#catchUp(view);
  }

  async #catchUp(view) {
    this.#getOnSwitch(view);
    if (view.feed || !isRunning(view.status.state)) return;
    try {
      await this.#call(view, "subscribe", { id: view.id });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await this.#call(view, "get", { id: view.id }); // It may have ended since the first get.
      if (isRunning(view.status.state)) throw error;
    }
  }

  async #cancel(view) {
    this.#getOnSwitch(view);
    await this.#call(view, "cancel", { id: view.id });
  }

  /** Only one call at a time feeds a task's view, or its chunks would show twice. */
  async #call(view, operation, params) {
    const feed = Symbol();
    view.feed ??= feed;
    try {
      for await (const result of this.#agent.call(operation, params, {
        signal: this.#hangUp.signal,
      })) {
        if (view.feed === feed) this.#apply(view, readEvent(result));
        // A subscription would stay open through a question, and the answer brings its own stream.
        if (operation === "subscribe" && isWaiting(view.status.state)) break;
      }
      const isStream = operation === "stream" || operation === "subscribe";
      if (isStream && view.feed === feed && view.status) throw new Error("the stream ended early");
    } finally {
      if (view.feed === feed) view.feed = undefined;
    }
  }

  #apply(view, event) {
    view.apply(event);
    this.#contextId ??= view.contextId;
    if (!event.status) return;
    rememberTask(view);
    const { state } = event.status;
    if (!isRunning(state)) view.feed = undefined;
    if (isWaiting(state)) this.answerNext(view);
    else if (view === this.#asking) this.answerNext(undefined);
  }

  #addView() {
    const view = new TaskView({
      onGet: () => this.#attempt(() => this.#get(view)),
      onCancel: () => this.#attempt(() => this.#cancel(view)),
    });
    this.#views.push(view);
    byId("tasks").append(view.node);
    return view;
  }

  /** An answer or a cancel cannot be made twice, so a switch shows its task instead. */
  #getOnSwitch(view) {
    this.#onSwitch(() => this.#get(view), `Switching gets task ${shortId(view.id)} again`);
  }

  #onSwitch(repeat, words = "The version for the next call") {
    this.repeat = repeat;
    byId("switch-effect").textContent = words;
  }
}
