// The agent's card: what it is, what it can do, and examples to try.

import { button, byId, element } from "./dom.js";
import { SKILL_SCHEMAS } from "./skill-form.js";

const OUR_EXTENSIONS = new Map([
  [SKILL_SCHEMAS, "typed skills"],
  ["urn:flask-a2a:idempotency-key:1", "safe retries"],
]);

export function showCard(card, onExample) {
  const { streaming, pushNotifications, extensions = [] } = card.capabilities;
  const facts = [
    `v${card.version}`,
    card.provider?.organization,
    streaming && "streaming",
    pushNotifications && "webhooks",
    card.securitySchemes && "needs a token",
    ...extensions.map(extensionInWords),
  ];
  byId("card").append(
    element("p", card.description),
    element("ul.tags", ...facts.filter(Boolean).map((fact) => element("li", fact))),
    ...card.skills.map((skill) => skillView(skill, card, onExample)),
  );
  if (card.securitySchemes) byId("token").placeholder = "required";

  // With no skill named, the agent picks one.
  const choices = card.skills.map(({ id, name }) => new Option(name, id));
  byId("skill").append(new Option("Default skill", ""), ...choices);
  byId("skill").hidden = choices.length < 2;
}

const extensionInWords = ({ uri, required }) =>
  OUR_EXTENSIONS.get(uri) ?? `${required ? "requires" : "offers"} ${uri}`;

function skillView({ id, name, description, examples = [], inputModes }, card, onExample) {
  const skillId = card.skills.length > 1 ? id : "";
  return element(
    "div.skill",
    element("h3", name),
    element("p", description),
    element("p.modes", `Input: ${(inputModes ?? card.defaultInputModes).join(", ")}`),
    element(
      "div.examples",
      ...examples.map((text) => button(text, () => onExample(text, skillId))),
    ),
  );
}
