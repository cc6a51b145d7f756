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

export function copyButton(label, getText) {
  const control = button(label, async () => {
    await copy(getText());
    control.textContent = "Copied";
    setTimeout(() => (control.textContent = label), 1500);
  });
  return control;
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Plain http has no navigator.clipboard, except at localhost.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

/** A double click is one press. Its second click would repeat it, or hit what took its place. */
export function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button, a")) return;
  if (event.target.closest(".paging")) return; // People leaf through pages that quickly.
  event.preventDefault();
  event.stopPropagation();
}

/** For a text area: Enter submits its form, and Shift+Enter adds a line. */
export function submitOnEnter(event) {
  // While composing, as in Japanese, Enter only picks a word.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

/** For when a control is about to go. After a tap it does nothing, or a keyboard would pop up. */
export function passFocusToMessage() {
  if (document.activeElement.matches(":focus-visible")) byId("text").focus({ preventScroll: true });
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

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
