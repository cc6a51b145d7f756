// The A2A calls about a conversation's tasks, and following those that are running.

import { byId } from "./dom.js";
import { isRunning, isWaiting, readEvent } from "./events.js";
import { isOutage, Refusal } from "./http.js";
import { retry } from "./retry.js";
import { VERSIONS } from "./versions.js";

// A browser opens six connections to a host, and a cancel must find one free.
export const MOST_FOLLOWED = 4;

export class NoLongerAsking extends Refusal {}

export class TaskCalls {
  #agent;
  #connection;
  #onEvent;
  /** For each task whose events are coming in, the mark of the call that brings them. */
  #feeds = new Map();
  #hangUp = new AbortController();

  /** `onEvent` is given a task and an event, and returns the task that the event was about. */
  constructor(agent, connection, onEvent) {
    this.#agent = agent;
    this.#connection = connection;
    this.#onEvent = onEvent;
  }

  get isFull() {
    return this.#feeds.size >= MOST_FOLLOWED;
  }

  get signal() {
    return this.#hangUp.signal;
  }

  close() {
    this.#hangUp.abort();
  }

  /** The conversation with this id, or with a task that has it. */
  lookUp(id) {
    return this.#connection.ask("conversation", { query: { id }, signal: this.signal });
  }

  /** The id of a task that the agent has not replied about yet. In 0.1 the page chose it. */
  async findId({ id, message }) {
    if (id) return id;
    return (await this.#connection.ask("running", { query: { id: message.messageId } })).taskId;
  }

  start(task, { parts, skillId }, contextId) {
    const metadata = skillId ? { skillId } : undefined;
    const params = this.#version.sendParams({ parts, contextId, metadata });
    task.contextId = params.sessionId; // A 0.1 stream does not repeat it.
    task.startedBy = params;
    return this.#call(task, sendOperation(), params, params.id);
  }

  /** It looks first, because in 0.1 an answer that comes too late would start a new task. */
  async answer(task, { parts }) {
    const { chosen } = await this.lookUp(task.ownId ?? task.id);
    task.ownId = chosen.id;
    if (!isWaiting(chosen.state)) {
      throw new NoLongerAsking("That task no longer waits for an answer, so yours was not sent.");
    }
    const ids = { taskId: await this.#idInCalls(task), contextId: task.contextId };
    await this.#call(task, sendOperation(), this.#version.sendParams({ parts, ...ids }));
  }

  get(task) {
    return this.#call(task, "get");
  }

  cancel(task) {
    return this.#call(task, "cancel");
  }

  /** Keeps a task up to date until it ends or asks, through any outage. */
  async follow(task) {
    if (!task.status) await retry(() => this.get(task), this.signal);
    await retry(() => this.#subscribe(task), this.signal);
  }

  async #subscribe(task) {
    if (this.#feeds.has(task) || !isRunning(task.status?.state) || this.isFull) return;
    try {
      await this.#call(task, "subscribe");
    } catch (error) {
      if (isOutage(error) || !(error instanceof Refusal)) throw error;
      await this.get(task); // It may have ended since the first get.
      if (isRunning(task.status.state)) throw error;
    }
  }

  get #version() {
    return VERSIONS[this.#agent.version];
  }

  /** The agent replies in 0.1 to any call that has a 0.1 client's name for a task. */
  async #idInCalls(task) {
    if (this.#version.clientNamesTask) return task.id;
    return (task.ownId ??= (await this.lookUp(task.id)).chosen.id);
  }

  /** Only one call at a time feeds a task, or its chunks would show twice. Returns the task. */
  async #call(task, operation, params, newTaskId) {
    const mark = Symbol();
    const isFeeding = () => this.#feeds.get(task) === mark;
    if (!this.#feeds.has(task)) this.#feeds.set(task, mark);
    let current = task;
    try {
      params ??= { id: await this.#idInCalls(task) };
      const options = { signal: this.signal, newTaskId };
      for await (const result of this.#agent.call(this.#connection, operation, params, options)) {
        const event = readEvent(result);
        if (isFeeding()) current = this.#onEvent(task, event);
        if (isFeeding() && event.status && !isRunning(event.status.state)) this.#feeds.delete(task);
        // A subscription would stay open through a question, and the answer brings its own stream.
        if (operation === "subscribe" && isWaiting(task.status.state)) break;
      }
      const isStream = operation === "stream" || operation === "subscribe";
      if (isStream && isFeeding() && task.status) throw new Error("the stream ended early");
    } finally {
      if (isFeeding()) this.#feeds.delete(task);
    }
    return current;
  }
}

const sendOperation = () => (byId("stream").checked ? "stream" : "send");
