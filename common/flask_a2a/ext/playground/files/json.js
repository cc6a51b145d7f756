// JSON that keeps its numbers. JavaScript alone would turn 9007199254740993 into …992, and 2.0 into 2.

import { button, download, element } from "./dom.js";

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"?|[{}[\],:]|[^\s{}[\],:"]+|\s+/g;
const MOST_SHOWN = 20_000;
// Deeper than any that the agent accepts, and shallow enough for a browser to draw.
const DEEPEST_DRAWN = 120;
const LINE_WIDTH = 40;

/** Like JSON.parse, but JSON.stringify will write each number as it was spelled. */
export function parse(text) {
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

/** Shows text, or the start of one that is long enough to stall the page. */
export function codeBlock(text, decorate = (shown) => [shown]) {
  const block = element("pre");
  for (const node of decorate(text.slice(0, MOST_SHOWN))) block.append(node);
  if (text.length > MOST_SHOWN) {
    const label = `Save all ${text.length.toLocaleString("en")} characters`;
    block.append(
      "…\n",
      button(label, () => download(text, "whole.txt")),
    );
  }
  return block;
}

/** Colours JSON without parsing it. The indentation is in CSS, so the text stays exactly as given. */
export const jsonBlock = (text) => codeBlock(text, (shown) => members(tokensOf(shown), 0));

function tokensOf(text) {
  // Reversed, so that pop() takes the next one.
  return (text.match(TOKENS) ?? []).reverse();
}

/** The members of an object or an array, each in a span, up to the bracket that closes it. */
function members(tokens, depth) {
  if (depth > DEEPEST_DRAWN) return [tokens.splice(0).reverse().join("")];
  const found = [element("span.member")];
  while (tokens.length && !"]}".includes(tokens.at(-1))) {
    const token = tokens.pop();
    found
      .at(-1)
      .append("[{".includes(token) ? group(token, tokens, depth) : atom(token, tokens.at(-1)));
    if (token === ",") found.push(element("span.member"));
  }
  return found;
}

function group(bracket, tokens, depth) {
  const inside = element("span");
  for (const member of members(tokens, depth + 1)) inside.append(member);
  if (inside.textContent.length > LINE_WIDTH) inside.className = "long";
  return element("span", bracket, inside, tokens.pop());
}

function atom(token, next) {
  if (token === ":" || token === ",") return element("span.separator", token);
  return element(
    next === ":" ? "span.key" : token[0] === '"' ? "span.string" : "span.literal",
    token,
  );
}
