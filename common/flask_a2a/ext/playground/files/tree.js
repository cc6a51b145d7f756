// A data part, as a tree. A branch is drawn only when it is opened.

import { counted, element } from "./dom.js";
import { jsonBlock } from "./json.js";

const LONGEST_INLINE = 60;
const MOST_OPEN_AT_FIRST = 12;
const MOST_IN_A_BRANCH = 100;

export function dataView(data) {
  const root = valueView("", data);
  if (root.matches("details") && Object.keys(data).length <= MOST_OPEN_AT_FIRST) root.open = true;
  return element("div.data", root);
}

function valueView(name, value) {
  const json = JSON.stringify(value);
  const hasMembers = "[{".includes(json[0]);
  if (json.length <= LONGEST_INLINE) return jsonBlock(name + json);
  if (!hasMembers) return longValue(name, json);
  const isList = Array.isArray(value);
  const members = Object.entries(value).map(([key, member]) => [
    `${isList ? key : JSON.stringify(key)}:`,
    member,
  ]);
  const size = isList
    ? `[${counted(members.length, "item")}]`
    : `{${counted(members.length, "field")}}`;
  return branch(name, size, () => membersView(members, 0));
}

function longValue(name, json) {
  if (json.length <= 5 * LONGEST_INLINE) return jsonBlock(name + json);
  return branch(name, `${json.slice(0, LONGEST_INLINE)}…`, () => [jsonBlock(json)]);
}

/** The first hundred, and a branch that holds the rest. */
function membersView(members, from) {
  const next = from + MOST_IN_A_BRANCH;
  const nodes = members.slice(from, next).map(([name, member]) => valueView(name, member));
  if (next >= members.length) return nodes;
  const rest = branch("", `${members.length - next} more`, () => membersView(members, next));
  rest.className = "rest";
  return [...nodes, rest];
}

function branch(name, size, draw) {
  const summary = element("summary", element("span.key", name), " ", element("span.quiet", size));
  const node = element("details", summary);
  node.addEventListener("toggle", () => node.append(element("div", ...draw())), { once: true });
  return node;
}
