// The form of the chosen skill, if that is a typed one.

import { describe } from "./controls.js";
import { byId } from "./dom.js";
import { skillForm } from "./form.js";
import { scrollToEnd, scrollToStartOf } from "./scroller.js";

export const SKILL_SCHEMAS = "urn:flask-a2a:skill-schemas:1";
const panel = byId("skill-form");

/** Draws it afresh, and empty. `send` is given the data and the skill's id. */
export function showSkillForm(card, send) {
  const skill = card.skills.find(({ id }) => id === byId("skill").value) ?? card.skills[0];
  const schemas = card.capabilities.extensions?.find(({ uri }) => uri === SKILL_SCHEMAS)?.params;
  const schema = schemas?.[skill?.id]?.input;
  const [summary, holder] = panel.children;
  holder.replaceChildren();
  if (!schema || !needsForm(schema)) return;
  summary.textContent = `Form: ${skill.name}`;
  holder.append(skillForm(schema, (data) => send(data, card.skills.length > 1 ? skill.id : "")));
  panel.open = true;
  scrollToEnd();
  scrollToStartOf(panel);
}

/** A sole text field gets the message's text, so the message box is its form. */
function needsForm(schema) {
  const fields = Object.values(schema.properties ?? {}).map((each) => describe(each, schema));
  if (fields.length !== 1) return fields.length > 1;
  const [{ types, choices, format }] = fields;
  return Boolean(choices || format) || types.join() !== "string";
}
