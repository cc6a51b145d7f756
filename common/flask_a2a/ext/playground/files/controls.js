// The control for each kind of value in a JSON Schema.
// Each gives `{ input, hint, read, write }`. `read` gives undefined if nothing was entered.

import { element, submitOnEnter } from "./dom.js";
import { parse } from "./json.js";

/** What was entered is not a value of the field's kind. */
export class Unreadable extends Error {}

const TIME_INPUTS = { date: "date", time: "time", "date-time": "datetime-local" };
const SCALARS = ["string", "integer", "number"];

/** A schema with its reference looked up, and its alternatives other than null put together. */
export function describe(schema, root) {
  const resolved = (each) => ({ ...root.$defs?.[each?.$ref?.split("/").pop()], ...each });
  const whole = resolved(schema);
  const options = (whole.anyOf ?? whole.oneOf ?? [whole])
    .map(resolved)
    .filter(({ type }) => type !== "null");
  const choicesOf = (each) => each.enum ?? ("const" in each ? [each.const] : undefined);
  return {
    ...options[0],
    ...whole,
    types: options.flatMap(({ type }) => type ?? "any").filter((type) => type !== "null"),
    choices: options.every(choicesOf) ? options.flatMap(choicesOf) : undefined,
  };
}

export function controlFor(field, root, isRequired) {
  const { types, choices, format } = field;
  const isOnly = (...wanted) => types.every((type) => wanted.includes(type));
  if (choices) return menu(choices, asText);
  if (isOnly("boolean")) {
    const hasTwoStates = isRequired || typeof field.default === "boolean";
    return hasTwoStates ? checkbox(field) : menu([true, false], (yes) => (yes ? "Yes" : "No"));
  }
  if (isOnly("string") && TIME_INPUTS[format]) return time(format);
  if (isOnly(...SCALARS)) return line(field);
  const item = isOnly("array") && field.items && describe(field.items, root);
  if (item?.choices) return severalOf(item.choices, [field.default ?? []].flat());
  if (item && item.types.every((type) => SCALARS.includes(type))) return lines(item);
  return json();
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function menu(choices, label) {
  const options = choices.map((choice) => new Option(label(choice)));
  const input = element("select", new Option(""), ...options);
  return {
    input,
    read: () => choices[input.selectedIndex - 1],
    write: (value) => (input.selectedIndex = choices.map(asText).indexOf(asText(value)) + 1),
  };
}

function severalOf(choices, byDefault) {
  const boxes = choices.map((choice) =>
    element("input", { type: "checkbox", checked: byDefault.includes(choice) }),
  );
  const labels = boxes.map((box, at) => element("label.check", box, asText(choices[at])));
  return {
    input: element("div.choices", { role: "group" }, ...labels),
    read() {
      const chosen = choices.filter((_, at) => boxes[at].checked);
      return chosen.length || byDefault.length ? chosen : undefined;
    },
    write: (values) =>
      boxes.forEach((box, at) => (box.checked = [values].flat().includes(choices[at]))),
  };
}

function checkbox(field) {
  const input = element("input", { type: "checkbox", checked: field.default === true });
  return { input, read: () => input.checked, write: (value) => (input.checked = value === true) };
}

function time(format) {
  const input = element("input", { type: TIME_INPUTS[format] });
  const hasZone = format === "date-time";
  return {
    input,
    hint: hasZone && "In your time zone.",
    read() {
      if (input.validity.badInput) throw new Unreadable("Fill in every part of it.");
      if (!input.value) return undefined;
      const seconds = format === "date" ? "" : ":00";
      return input.value + seconds + (hasZone ? zoneAt(new Date(input.value)) : "");
    },
    write(value) {
      const text = hasZone ? inLocalTime(new Date(asText(value))) : asText(value);
      input.value = text.slice(0, format === "time" ? 5 : 16);
    },
  };
}

function inLocalTime(moment) {
  if (Number.isNaN(moment.getTime())) return "";
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString();
}

function zoneAt(moment) {
  const minutes = -moment.getTimezoneOffset();
  const size = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `${minutes < 0 ? "-" : "+"}${size}`;
}

/** A number is typed as text, because a number input drops the comma of 4,5 without a word. */
function line(field) {
  const input = isNumeric(field)
    ? element("input", { autocomplete: "off", inputMode: keypad(field) })
    : element("textarea", { rows: 1, dir: "auto", onkeydown: submitOnEnter });
  return {
    input,
    read: () => (input.value.trim() ? scalar(input.value, field) : undefined),
    write: (value) => (input.value = asText(value)),
  };
}

// A Decimal is a number or a string. An `int | str` is a whole number or any text.
const isNumeric = ({ types }) => types.includes("number") || !types.includes("string");

// A phone's keypads have no minus sign.
function keypad({ types, minimum, exclusiveMinimum }) {
  if (Number(asText(minimum ?? exclusiveMinimum ?? -1)) < 0) return "text";
  return types.includes("number") ? "decimal" : "numeric";
}

function scalar(text, field) {
  if (!isNumeric(field)) return text;
  const { types } = field;
  const digits = text
    .trim()
    .replace(/^\+/, "")
    .replace(/^(-?)\./, "$10.")
    .replace(/^(-?)0+(?=\d)/, "$1");
  const isWhole = !types.includes("number");
  if ((isWhole ? /^-?\d+$/ : /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i).test(digits)) {
    // As a string, a Decimal loses no digit on its way.
    return types.includes("string") ? digits : JSON.rawJSON(digits);
  }
  if (types.includes("string") && !/\d/.test(text)) return text; // It may be a `float | str`.
  throw new Unreadable(`Write ${isWhole ? "a whole number, as 1200" : "a number, as 1200.5"}.`);
}

function lines(item) {
  const input = element("textarea", { rows: 2, dir: "auto" });
  return {
    input,
    hint: "One on each line.",
    read() {
      const entered = input.value.split("\n").filter((each) => each.trim());
      return entered.length ? entered.map((each) => scalar(each, item)) : undefined;
    },
    write: (values) => (input.value = [values].flat().map(asText).join("\n")),
  };
}

function json() {
  const input = element("textarea.json", { rows: 2, spellcheck: false });
  return {
    input,
    hint: "In JSON.",
    read() {
      try {
        return input.value.trim() ? parse(input.value.trim()) : undefined;
      } catch (error) {
        throw new Unreadable(`That is not valid JSON: ${error.message}`);
      }
    },
    write: (value) => (input.value = JSON.stringify(value)),
  };
}
