// The list of tasks to go back to, newest first.

import { byId, element, shortId } from "./dom.js";
import { readEvent } from "./events.js";
import { gist } from "./parts.js";

const PAGE_SIZE = 20;
const rows = new Map();

export function rememberTask({ id, title, status: { state } }) {
  if (!rows.has(id)) {
    const open = element("button.covering", { value: id, title: `Reopen task ${id}` }, shortId(id));
    rows.set(id, element("li", element("span.title", title), open, element("span")));
    byId("earlier").prepend(rows.get(id));
  }
  Object.assign(rows.get(id).lastChild, { className: `state ${state}`, textContent: state });
}

/** Only 1.0 can list tasks, so this call does not follow the version switch. */
export async function listTasks(agent) {
  const params = { pageSize: PAGE_SIZE, historyLength: 1 };
  for await (const { tasks } of agent.call("list", params, { version: "1.0" })) {
    rows.clear();
    byId("earlier").replaceChildren();
    for (const { taskId, history, status } of tasks.map(readEvent).reverse()) {
      rememberTask({ id: taskId, title: history && gist(history[0]), status });
    }
  }
}
