// Parts on the page. Text, data and files each have a module of their own.

import { fileView } from "./file.js";
import { TextView } from "./text.js";
import { dataView } from "./tree.js";

const textViews = new WeakMap();

/** With `joinText`, text goes on from where the last chunk's text stopped. */
export function showParts(container, parts, { joinText, ...textOptions } = {}) {
  for (const part of parts) {
    const earlier = joinText && textViews.get(container.lastElementChild);
    if (part.text === undefined) {
      container.append("data" in part ? dataView(part.data) : fileView(part));
    } else if (earlier) {
      earlier.append(part);
    } else {
      const view = new TextView(part, textOptions);
      textViews.set(container.appendChild(view.node), view);
    }
  }
  return container;
}
