// A file part: shown if it is a picture or a sound, and always there to download.

import { button, download, element } from "./dom.js";
import { bytesOf, preview } from "./preview.js";

// For the types whose usual extension is not the word after the slash.
const EXTENSIONS = {
  "application/octet-stream": "bin",
  "audio/mp4": "m4a",
  "audio/mpeg": "mp3",
  "image/jpeg": "jpg",
  "image/svg+xml": "svg",
  "text/calendar": "ics",
  "text/javascript": "js",
  "text/markdown": "md",
  "text/plain": "txt",
};

export function fileView(part) {
  const { raw, url, filename, mediaType } = { ...part, ...inDataUrl(part.url) };
  const type = (mediaType ?? "").split(";")[0].trim().toLowerCase();
  const label = element("p.file", element("span.quiet", mediaType));
  if (raw === undefined) {
    label.prepend(element("b", filename || "file"));
    label.append(link(url));
    return label;
  }
  const name = filename || `file.${extension(type)}`;
  label.prepend(element("b", name));
  label.append(button("Download", () => download(bytesOf(raw), name)));
  return element("div.attachment", preview(raw, type, name), label);
}

/** A data: URL holds the bytes itself. */
function inDataUrl(url = "") {
  const [, mediaType, raw] = url.match(/^data:([^,]+);base64,([A-Za-z0-9+/]*={0,2})$/) ?? [];
  return raw === undefined ? {} : { mediaType, raw };
}

const extension = (type) =>
  EXTENSIONS[type] ?? type.match(/[/+](?:x-)?([a-z0-9]{1,8})$/)?.[1] ?? "bin";

/** A link only to the web: a javascript: URL would run in this page. */
function link(url) {
  if (!/^https?:\/\//i.test(url)) return element("code", url.slice(0, 200));
  return element("a", { href: url, target: "_blank", rel: "noreferrer" }, url);
}
