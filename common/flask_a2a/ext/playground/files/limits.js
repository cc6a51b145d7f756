// The limits that a JSON Schema puts on a value. A form checks them to name all problems at once.

import { asText } from "./controls.js";
import { counted } from "./dom.js";

/** What to tell the user, if the value is outside a limit. */
export function brokenLimit(value, field) {
  const { types } = field;
  // A Decimal is a number or a string. Of any other union, only the agent knows which is meant.
  if (types.length > 1 && types.join() !== "number,string") return undefined;
  if (types[0] === "number" || types[0] === "integer") return ofNumber(asNumber(value), field);
  if (types[0] === "string") return ofText(value, field);
  return Array.isArray(value) ? ofList(value, field) : undefined;
}

// A limit that is absent becomes NaN, and no comparison with that is true.
const asNumber = (value) => Number(asText(value));

function ofNumber(number, { minimum, maximum, exclusiveMinimum, exclusiveMaximum }) {
  const limits = [minimum, maximum, exclusiveMinimum, exclusiveMaximum];
  const [least, most, above, below] = limits.map(asNumber);
  if (number < least) return `Write at least ${least}.`;
  if (number > most) return `Write at most ${most}.`;
  if (number <= above) return `Write more than ${above}.`;
  if (number >= below) return `Write less than ${below}.`;
}

function ofText(text, { minLength, maxLength, pattern }) {
  const { length } = [...text];
  if (length < minLength) return `Write at least ${counted(minLength, "character")}.`;
  if (length > maxLength) return `Write at most ${counted(maxLength, "character")}.`;
  if (pattern && !mayMatch(text, pattern)) return `Write something that matches ${pattern}.`;
}

/** JavaScript's patterns differ from Python's beyond ASCII, and lack some of their syntax. */
function mayMatch(text, pattern) {
  try {
    return /[^ -~]/.test(text) || new RegExp(pattern, "u").test(text);
  } catch {
    return true;
  }
}

function ofList({ length }, { minItems, maxItems }) {
  if (length < minItems) return `Give at least ${counted(minItems, "item")}.`;
  if (length > maxItems) return `Give at most ${counted(maxItems, "item")}.`;
}
