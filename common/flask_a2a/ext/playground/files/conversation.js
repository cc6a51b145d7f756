// A conversation's tasks, and what the user can do with them. The calls are in task-calls.js.

import { element, passFocusToMessage, shortId } from "./dom.js";
import { isWaiting } from "./events.js";
import { isOutage, Refusal, TokenRefusal } from "./http.js";
import { attempt, showProblem } from "./problem.js";
import { retry } from "./retry.js";
import { revealPane, scrollToEnd } from "./scroller.js";
import { TaskView } from "./task.js";
import { MOST_FOLLOWED, NoLongerAsking, TaskCalls } from "./task-calls.js";

export class Conversation {
  node = element("div.tasks");
  /** A2A's contextId. The agent gives it with its first reply. */
  id;
  /** What the URL holds in order to open it again: `{ conversation, task }`. */
  address;
  /** The task whose question the next message answers. */
  asking;
  /** What a switch of version does: `{ action, words }`. */
  onSwitch;

  #calls;
  #connection;
  #listeners;
  #loading;

  constructor(agent, connection, { conversation, task }, listeners) {
    this.#calls = new TaskCalls(agent, connection, (task, event) => this.#apply(task, event));
    this.#connection = connection;
    this.#listeners = listeners;
    this.id = conversation;
    this.address = { conversation, task };
  }

  /** Gets the tasks that are at its address. Only the first call does that. */
  load() {
    return (this.#loading ??= this.#load());
  }

  /** Stops following the tasks. They run on. */
  close() {
    this.#calls.close();
  }

  answerNext(task) {
    this.address.task = task?.id;
    this.#change({ asking: task });
  }

  /** Answers `asking`, which by default is the task that is asking. With none, it starts a task. */
  async send(draft, asking) {
    await this.load();
    if (asking === undefined) asking = this.asking;
    if (this.#calls.isFull) {
      throw new Refusal(`${MOST_FOLLOWED} tasks are running. Wait for one, or cancel it.`);
    }
    const task = asking || this.#addTask();
    const statusBefore = task.status;
    const unshow = task.showSent({ role: "user", ...draft, skillId: asking ? "" : draft.skillId });
    this.onSwitch = asking ? this.#getAgain(task) : this.#sendAgain(draft);
    this.answerNext(undefined);
    scrollToEnd();
    revealPane();
    try {
      await (asking ? this.#calls.answer(task, draft) : this.#calls.start(task, draft, this.id));
    } catch (error) {
      error.wasAccepted = task.status !== statusBefore || error.name === "AbortError";
      if (!error.wasAccepted) {
        unshow();
        if (!asking) task.node.remove();
        this.onSwitch = undefined;
        this.answerNext(asking || undefined);
      }
      if (error instanceof NoLongerAsking) this.#get(task).catch(showProblem);
      if (!error.wasAccepted || !isOutage(error)) throw error;
      this.#follow(task);
    }
  }

  async #load() {
    const found = this.id && (await this.#find());
    if (!found) return;
    this.id = found.contextId;
    const tasks = found.tasks.map(({ id, knownAs }) => this.#addTask(knownAs, id));
    const chosen = tasks.find((task) => task.ownId === found.chosen.id) ?? tasks.at(-1);
    revealPane();
    chosen.reveal();
    // One that fails must not hold up the rest. To follow it is to try again.
    for (const task of tasks) await this.#calls.get(task).catch(() => {});
    this.#calls.signal.throwIfAborted();
    this.onSwitch = this.#getAgain(chosen);
    this.answerNext([chosen, tasks.at(-1)].find((task) => isWaiting(task.status?.state)));
    chosen.reveal();
    for (let count = 0; count < MOST_FOLLOWED; count++) this.#followEach(tasks);
  }

  /** If it is gone, the page says so, and the conversation is an empty one. */
  async #find() {
    const lookUp = () => this.#calls.lookUp(this.address.task ?? this.id);
    try {
      return await retry(lookUp, this.#calls.signal);
    } catch (error) {
      if (error instanceof TokenRefusal || !(error instanceof Refusal)) throw error;
      showProblem(error);
    }
  }

  async #followEach(queue) {
    while (queue.length) await this.#follow(queue.shift());
  }

  async #follow(task) {
    try {
      await this.#calls.follow(task);
    } catch (error) {
      if (!task.status) task.node.remove();
      showProblem(error);
    }
  }

  async #get(task) {
    const current = await this.#calls.get(task);
    this.#change({ onSwitch: this.#getAgain(current) });
    await this.#follow(current);
  }

  async #cancel(task) {
    passFocusToMessage();
    task.id ??= await this.#calls.findId(task.startedBy);
    this.#change({ onSwitch: this.#getAgain(task) });
    await this.#calls.cancel(task);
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
    this.id ??= task.contextId;
    if (!event.status || !task.status) return task;
    // Not before it has a task, since a bare message leaves nothing to open.
    if (!this.address.conversation) this.#change({ address: { conversation: this.id } });
    const { state } = task.status;
    if (state !== before) this.#listeners.onNewState();
    if (isWaiting(state)) this.answerNext(task);
    else if (task === this.asking) this.answerNext(undefined);
    return task;
  }

  #addTask(id, ownId) {
    const send = (draft, asking) => {
      passFocusToMessage();
      attempt(() => this.send(draft, asking));
    };
    const format = (text) => this.#connection.ask("markdown", { json: { text } });
    const task = new TaskView(id, ownId, {
      get: () => attempt(() => this.#get(task)),
      cancel: () => attempt(() => this.#cancel(task)),
      answer: (draft) => send(draft, task),
      sendAgain: (draft) => send(draft, null),
      toHtml: async (text) => (await retry(() => format(text), this.#calls.signal)).html,
    });
    this.node.append(task.node);
    return task;
  }

  #sendAgain(draft) {
    return { action: () => this.send(draft, null), words: "Switching makes the same call again" };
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
