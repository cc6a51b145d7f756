// Building the page. Strings only ever become text nodes, so nobody's words can become markup.

export const byId = (id) => document.getElementById(id);

/** `element("p.quiet", "words")`, or with properties first: `element("a", { href }, "words")`. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (label, onclick) => element("button", { type: "button", onclick }, label);

// The end, because an id starts with the time, which neighbours share.
export const shortId = (id) => (id.length > 8 ? `…${id.slice(-8)}` : id);

export const duration = (ms) =>
  ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;

export function download(content, name) {
  // With its real type, an HTML file could be opened as a page of the agent's own origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
