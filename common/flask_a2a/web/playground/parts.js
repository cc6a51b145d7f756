// Parts on the page: text as text, data as JSON, and a file as something to download.

import { button, download, element } from "./dom.js";
import { jsonBlock } from "./json.js";

/** With `joinText`, text goes on from where the last chunk's text stopped. */
export function showParts(container, parts, joinText = false) {
  for (const part of parts) {
    const last = container.lastElementChild;
    if (part.text === undefined) container.append("data" in part ? dataView(part) : fileView(part));
    else if (joinText && last?.matches(".text")) last.firstChild.appendData(part.text);
    else container.append(element("p.text", { dir: "auto" }, new Text(part.text)));
  }
  return container;
}

const dataView = ({ data }) => element("div.data", jsonBlock(JSON.stringify(data)));

function fileView({ raw, url, filename, mediaType }) {
  const name = filename || "file";
  const bytes = () => Uint8Array.from(atob(raw), (character) => character.charCodeAt(0));
  const action = url === undefined ? button("Download", () => download(bytes(), name)) : link(url);
  return element("p.file", element("b", name), element("span.quiet", mediaType), action);
}

/** A link only to the web: a javascript: URL would run in this page. */
function link(url) {
  if (!/^https?:\/\//i.test(url)) return element("code", url);
  return element("a", { href: url, target: "_blank", rel: "noreferrer" }, url);
}

/** A few words that stand for a message. */
export const gist = ({ parts: [first] }) =>
  first.text?.slice(0, 80) ?? first.filename ?? "JSON data";
