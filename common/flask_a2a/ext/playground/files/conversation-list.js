// The user's conversations, a page at a time. Every row is the agent's own word on it.

import { button, counted, element } from "./dom.js";
import { isRunning } from "./events.js";
import { isOutage } from "./http.js";
import { attempt, inWords } from "./problem.js";

const POLL_MS = 1500;
const WHEN = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export class ConversationList {
  #rows = element("ul", { ariaLabel: "Conversations" });
  #note = element("span.quiet", { role: "status" });
  #newer = button("Newer", () => this.#turn(-1));
  #older = button("Older", () => this.#turn(1));
  node = element(
    "div.list",
    this.#rows,
    element("div.bar.paging", this.#note, this.#newer, this.#older),
  );
  #connection;
  #open;
  #openId;
  #skip = 0;
  #pageSize = 0;
  #isLoading = false;
  #isStale = false;
  #poll;

  constructor(connection, open) {
    this.#connection = connection;
    this.#open = open;
    this.#newer.hidden = this.#older.hidden = true;
  }

  /** However often this is called, one request is open at a time. */
  async refresh() {
    this.#isStale = true;
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      while (this.#isStale) {
        this.#isStale = false;
        clearTimeout(this.#poll);
        await this.#load(this.#skip);
      }
    } catch (error) {
      this.#note.textContent = inWords(error);
      if (isOutage(error)) this.#refreshSoon();
    } finally {
      this.#isLoading = false;
    }
  }

  markOpen(id) {
    this.#openId = id;
    for (const each of this.#rows.querySelectorAll("button")) each.ariaCurrent = each.value === id;
  }

  #refreshSoon() {
    this.#poll = setTimeout(() => this.refresh(), POLL_MS);
  }

  #turn(pages) {
    this.#skip = Math.max(this.#skip + pages * this.#pageSize, 0);
    this.#rows.scrollTop = 0;
    this.refresh();
  }

  async #load(skip) {
    const page = await this.#connection.ask("conversations", { query: { skip } });
    const { conversations, total } = page;
    this.#pageSize = page.pageSize;
    if (skip && !conversations.length) return this.#turn(-1); // It is past the last page.
    this.#drawRows(conversations);
    const last = skip + conversations.length;
    this.#note.textContent = total ? `${skip + 1}–${last} of ${total}` : "No conversations yet.";
    this.#newer.hidden = this.#older.hidden = total <= page.pageSize && !skip;
    // Not `disabled`, which would take the focus from a button that was just pressed.
    this.#newer.ariaDisabled = !skip;
    this.#older.ariaDisabled = last >= total;
    // A task runs on when the page has stopped following it.
    if (conversations.some(({ state }) => isRunning(state))) this.#refreshSoon();
  }

  /** Keeps the rows that are there, so that a refresh spoils no click and takes no focus. */
  #drawRows(conversations) {
    const old = new Map([...this.#rows.children].map((row) => [row.firstChild.value, row]));
    conversations.forEach(({ id, title, tasks, state, time }, position) => {
      const open = { value: id, dir: "auto", onclick: () => attempt(() => this.#open(id)) };
      const row = old.get(id) ?? element("li", element("button.covering", open), element("p"));
      row.firstChild.textContent = title;
      const when = element("time", { dateTime: time }, WHEN.format(new Date(time)));
      row.lastChild.replaceChildren(
        element("span.quiet", when, ` · ${counted(tasks, "task")}`),
        element(`span.state.${state}`, state),
      );
      const there = this.#rows.children[position];
      if (row !== there) this.#rows.insertBefore(row, there ?? null);
    });
    for (const row of [...this.#rows.children].slice(conversations.length)) row.remove();
    this.markOpen(this.#openId);
  }
}
