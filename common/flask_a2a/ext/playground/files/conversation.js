// What the user can do with a conversation's tasks, each as the A2A calls that it takes.

import { byId, element, passFocusToMessage, shortId } from "./dom.js";
import { isRunning, isWaiting, readEvent } from "./events.js";
import { Refusal } from "./http.js";
import { attempt } from "./problem.js";
import { scrollToEnd } from "./scroller.js";
import { TaskView } from "./task.js";
import { VERSIONS } from "./versions.js";

// A browser opens six connections to a host, and a cancel must find one free.
const MOST_FOLLOWED = 4;

export class Conversation {
  node = element("div.tasks");
  /** A2A's contextId. The agent gives it with its first reply. */
  id;
  /** The task whose question the next message answers. */
  asking;
  /** What a switch of version does: `{ action, words }`. */
  onSwitch;

  #agent;
  #connection;
  #listeners;
  #tasks = [];
  #hangUp = new AbortController();

  constructor(agent, connection, id, listeners) {
    this.#agent = agent;
    this.#connection = connection;
    this.#listeners = listeners;
    this.id = id;
  }

  /** Stops following the tasks. They run on. */
  close() {
    this.#hangUp.abort();
  }

  answerNext(task) {
    this.#change({ asking: task });
  }

  /** Answers the task that is asking. With none, it starts a task. */
  async send(draft, asking = this.asking) {
    if (this.#isFull) {
      throw new Refusal(`${MOST_FOLLOWED} tasks are running. Wait for one, or cancel it.`);
    }
    const task = asking || this.#addTask();
    const params = VERSIONS[this.#agent.version].sendParams({
      parts: draft.parts,
      taskId: task.id,
      contextId: task.contextId ?? this.id,
      metadata: draft.skillId && !asking ? { skillId: draft.skillId } : undefined,
    });
    task.contextId ??= params.sessionId; // A 0.1 stream does not repeat it.
    task.startedBy ??= params;
    const statusBefore = task.status;
    const unshow = task.showSent({ role: "user", ...draft });
    scrollToEnd();
    const again = {
      action: () => this.send(draft, null),
      words: "Switching makes the same call again",
    };
    this.#change({ asking: undefined, onSwitch: asking ? this.#getAgain(task) : again });
    try {
      await this.#call(task, byId("stream").checked ? "stream" : "send", params);
    } catch (error) {
      error.wasAccepted = task.status !== statusBefore || error.name === "AbortError";
      if (!error.wasAccepted) {
        unshow();
        if (!asking) task.node.remove();
        this.#change({ asking: asking || undefined, onSwitch: undefined });
      }
      throw error;
    }
  }

  /** Gets each of an earlier conversation's tasks, and goes to the chosen one. */
  async load(taskIds, chosenId) {
    const tasks = taskIds.map((id) => this.#addTask(id));
    const chosen = tasks.find((task) => task.id === chosenId);
    chosen.reveal();
    for (const task of tasks) await this.#call(task, "get", { id: task.id });
    const asking = isWaiting(chosen.status.state) ? chosen : undefined;
    this.#change({ asking, onSwitch: this.#getAgain(chosen) });
    chosen.reveal();
    await Promise.all(tasks.map((task) => this.#follow(task)));
  }

  get #isFull() {
    return this.#tasks.filter((task) => task.feed).length >= MOST_FOLLOWED;
  }

  async #get(task) {
    const current = await this.#call(task, "get", { id: task.id });
    this.#change({ onSwitch: this.#getAgain(current) });
    await this.#follow(current);
  }

  async #follow(task) {
    if (task.feed || !isRunning(task.status?.state) || this.#isFull) return;
    try {
      await this.#call(task, "subscribe", { id: task.id });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await this.#call(task, "get", { id: task.id }); // It may have ended since the first get.
      if (isRunning(task.status.state)) throw error;
    }
  }

  async #cancel(task) {
    passFocusToMessage();
    task.id ??= await this.#findId(task.startedBy);
    this.#change({ onSwitch: this.#getAgain(task) });
    await this.#call(task, "cancel", { id: task.id });
  }

  /** The id of a task that the agent has not replied about yet. In 0.1 the page chose it. */
  async #findId({ id, message }) {
    if (id) return id;
    return (await this.#connection.ask("running", { query: { id: message.messageId } })).taskId;
  }

  /** Only one call at a time feeds a task, or its chunks would show twice. Returns the task. */
  async #call(task, operation, params) {
    const feed = Symbol();
    task.feed ??= feed;
    let current = task;
    try {
      const results = this.#agent.call(this.#connection, operation, params, this.#hangUp.signal);
      for await (const result of results) {
        if (task.feed === feed) current = this.#apply(task, readEvent(result));
        // A subscription would stay open through a question, and the answer brings its own stream.
        if (operation === "subscribe" && isWaiting(task.status.state)) break;
      }
      const isStream = operation === "stream" || operation === "subscribe";
      if (isStream && task.feed === feed && task.status) throw new Error("the stream ended early");
    } finally {
      if (task.feed === feed) task.feed = undefined;
    }
    return current;
  }

  #apply(task, event) {
    // A finished task never changes. In 0.1, a later task may be given the same id.
    if (task.isFinished && event.status.time !== task.status.time) {
      task.giveUpId();
      task = this.#addTask(task.id);
      task.reveal();
    }
    const before = task.status?.state;
    task.apply(event);
    if (!this.id) this.#change({ id: task.contextId });
    if (!event.status || !task.status) return task;
    const { state } = task.status;
    if (state !== before) this.#listeners.onNewState();
    if (!isRunning(state)) task.feed = undefined;
    if (isWaiting(state)) this.answerNext(task);
    else if (task === this.asking) this.answerNext(undefined);
    return task;
  }

  #addTask(id) {
    const send = (draft, asking) => {
      passFocusToMessage();
      attempt(() => this.send(draft, asking));
    };
    const task = new TaskView(id, {
      get: () => attempt(() => this.#get(task)),
      cancel: () => attempt(() => this.#cancel(task)),
      answer: (draft) => send(draft, task),
      sendAgain: (draft) => send(draft, null),
      toHtml: async (text) => (await this.#connection.ask("markdown", { json: { text } })).html,
    });
    this.#tasks.push(task);
    this.node.append(task.node);
    return task;
  }

  /** An answer or a cancel cannot be made twice, so a switch shows its task instead. */
  #getAgain(task) {
    return {
      action: () => this.#get(task),
      words: `Switching gets task ${shortId(task.id)} again`,
    };
  }

  #change(fields) {
    Object.assign(this, fields);
    this.#listeners.onChange();
  }
}
