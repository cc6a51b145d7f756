// A form made from a JSON Schema. It checks what the schema says, and the agent does the rest.

import { asText, controlFor, describe, Unreadable } from "./controls.js";
import { button, element } from "./dom.js";
import { brokenLimit } from "./limits.js";

// A schema may refer to itself. Deeper objects are written as JSON.
const DEEPEST_GROUP = 2;
// What can follow a refusal in a typed skill's question.
const NEXT_SENTENCE = /\. (?=That is not a valid |There is no field |What should I use |I cannot tell )/;
let lastId = 0;

export const skillForm = (schema, onData) => formOf(fieldsOf(schema, schema), "Run", onData);

/** `given` is the data that was sent last, so that a refused value can be corrected in place. */
export function questionForm(schema, question, given, onData) {
  const [[first, only] = [], ...others] = Object.entries(schema.properties);
  if (only?.type === "boolean" && !others.length) return yesOrNo(first, onData);
  // The agent keeps what it was given before, so a field that is left alone must send nothing.
  const withoutDefaults = Object.entries(schema.properties).map(([name, field]) => [
    name,
    isPreselected(field?.default) ? { ...field, default: undefined } : field,
  ]);
  const fields = fieldsOf({ ...schema, properties: Object.fromEntries(withoutDefaults) }, schema);
  for (const field of fields) {
    if (field.isRequired) field.allowDefault(schema.properties[field.name]?.default);
    const [, after] = question.split(`That is not a valid ${field.name}: `);
    const cause = after?.split(NEXT_SENTENCE)[0].replace(/\.$/, "");
    if (!cause) continue;
    writeAll([field], given);
    field.refuse(`${cause[0].toUpperCase()}${cause.slice(1)}.`);
  }
  return formOf(fields, "Answer", onData);
}

function yesOrNo(name, onData) {
  const answer = (label, value) => button(label, () => onData({ [name]: value }));
  return element("div.yes-or-no", answer("Yes", true), answer("No", false));
}

const isPreselected = (value) => typeof value === "boolean" || Array.isArray(value);

function formOf(fields, verb, onData) {
  const note = fields.some((field) => field.isRequired) ? "* required" : "";
  const form = element(
    "form.fields",
    { noValidate: true },
    ...fields.map((field) => field.node),
    element("div.bar", element("span.quiet", note), element("button.primary", verb)),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const data = readAll(fields);
    const refused = form.querySelector("[aria-invalid=true]");
    if (refused) refused.focus();
    else onData(data);
  };
  return form;
}

const fieldsOf = ({ properties, required }, root, depth = 0) =>
  Object.entries(properties).map(
    ([name, schema]) => new Field(name, describe(schema, root), required, root, depth),
  );

/** JSON.stringify leaves out the fields that are empty. */
const readAll = (fields) => Object.fromEntries(fields.map((field) => [field.name, field.read()]));

function writeAll(fields, values) {
  for (const { name, control } of fields) {
    if (values && Object.hasOwn(values, name)) control.write(values[name]);
  }
}

class Field {
  #refusal = element("p.refusal", { id: `refusal-${++lastId}` });
  #schema;
  #whenEmpty;

  constructor(name, field, required, root, depth) {
    this.name = name;
    this.#schema = field;
    this.isRequired = Array.isArray(required) && required.includes(name);
    const isOneObject = field.properties && field.types.length === 1;
    this.control =
      isOneObject && this.isRequired && depth < DEEPEST_GROUP
        ? group(fieldsOf(field, root, depth + 1))
        : controlFor(field, root, this.isRequired);
    if (this.isRequired && field.types.includes("array")) this.#whenEmpty = [];

    const { input } = this.control;
    const id = `field-${++lastId}`;
    const hasDefault = field.default != null && input.type !== "checkbox";
    const hints = [
      field.description,
      this.control.hint,
      hasDefault && `By default ${asText(field.default)}.`,
    ];
    const hint = element("p.quiet", { id: `${id}-hint` }, hints.filter(Boolean).join(" "));
    Object.assign(input, { id, ariaLabel: name, ariaRequired: this.isRequired });
    input.setAttribute("aria-describedby", `${this.#refusal.id} ${hint.id}`);
    const mark = this.isRequired && element("span.required", { ariaHidden: true }, " *");
    const label = element("label", { htmlFor: id }, name, mark);
    this.node = element("div.field", label, input, this.#refusal, hint);
  }

  /** The agent has asked about this field, so to leave it empty is to answer with its default. */
  allowDefault(value) {
    if (value !== undefined) this.#whenEmpty = value;
    if (this.#whenEmpty === undefined) return;
    this.isRequired = this.control.input.ariaRequired = false;
    this.node.querySelector(":scope > label > .required").remove();
  }

  read() {
    this.refuse("");
    try {
      const entered = this.control.read();
      const value = entered === undefined ? this.#whenEmpty : entered;
      if (value === undefined && this.isRequired) this.refuse("This is required.");
      if (entered !== undefined) this.refuse(brokenLimit(entered, this.#schema) ?? "");
      return value;
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.refuse(error.message);
    }
  }

  refuse(cause) {
    this.#refusal.textContent = cause;
    this.control.input.ariaInvalid = Boolean(cause);
  }
}

const group = (fields) => ({
  input: element("fieldset.fields", ...fields.map((field) => field.node)),
  read: () => readAll(fields),
  write: (values) => writeAll(fields, values),
});
