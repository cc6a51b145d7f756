// The wire view: each request, and each reply to it, as the text that was sent.

import { curlCommand } from "./curl.js";
import { byId, copyButton, duration, element } from "./dom.js";
import { isRunning, readEvent } from "./events.js";
import { codeBlock, jsonBlock } from "./json.js";

// A long stream's middle goes into folds, which are drawn only when they are opened.
const EVENTS_UNFOLDED = 30;
const EVENTS_IN_A_FOLD = 100;

export const clearWire = () => byId("exchanges").replaceChildren();

export class Exchange {
  #started = performance.now();
  #outcome = element("span.outcome", "…");
  #replies = element("div.replies");
  #count = 0;
  #fold;

  constructor(request) {
    const version = request.version && element("span.version", request.version);
    const summary = element("summary", element("b", request.title), version, this.#outcome);
    const node = element(
      "details.exchange",
      { open: true },
      summary,
      requestView(request),
      this.#replies,
    );
    const all = byId("exchanges");
    for (const older of all.children) older.open = false;
    all.prepend(node);
    all.scrollTop = 0;
  }

  showResponse({ status, statusText, headers }) {
    this.#outcome.textContent = status;
    const head = `${status} ${statusText}\nContent-Type: ${headers.get("Content-Type")}`;
    this.#replies.append(element("h3", "← Reply"), element("pre.head", head));
  }

  showEnd(word) {
    this.#outcome.textContent = word;
  }

  /** `reply` is the parsed text, if it was JSON. */
  showReply(text, reply) {
    const number = ++this.#count;
    const elapsed = performance.now() - this.#started;
    const { kind, status } = reply?.result ? readEvent(reply.result) : { kind: "body" };
    const summary = () =>
      element(
        "summary",
        element("span.number", `${number}`),
        element("b", reply?.error ? "error" : kind),
        status && element(`span.state.${status.state}`, status.state),
        element("span.quiet", duration(elapsed)),
      );
    // News that the task is still running starts closed, which leaves room for the results.
    const open = !isRunning(status?.state);
    const draw = () =>
      element("details.event", { open }, summary(), (reply ? jsonBlock : codeBlock)(text));
    if (reply?.error) this.showEnd(`error ${reply.error.code}`);
    const isLast = reply?.error || (status && open);
    if (number <= EVENTS_UNFOLDED || isLast) return this.#replies.append(draw());
    if (!this.#fold || this.#fold.isFull) {
      this.#fold = new Fold(number);
      this.#replies.append(this.#fold.node);
    }
    this.#fold.add(draw);
  }
}

class Fold {
  node = element("details.fold", { ontoggle: () => this.#drawIfOpen() }, element("summary"));
  #undrawn = [];
  #size = 0;

  constructor(first) {
    this.first = first;
  }

  get isFull() {
    return this.#size === EVENTS_IN_A_FOLD;
  }

  add(draw) {
    this.node.firstChild.textContent = `Events ${this.first} to ${this.first + this.#size++}`;
    this.#undrawn.push(draw);
    this.#drawIfOpen();
  }

  #drawIfOpen() {
    if (this.node.open) this.node.append(...this.#undrawn.splice(0).map((draw) => draw()));
  }
}

function requestView(request) {
  const { method, url, headers, body, hasToken } = request;
  const head = [`${method} ${url}`, ...Object.entries(headers).map((pair) => pair.join(": "))];
  if (hasToken) head.push("Authorization: Bearer $TOKEN");
  const command = curlCommand(request);
  const copy = copyButton("Copy as curl", () => command);
  return element(
    "div.request",
    element("div.bar", element("h3", "→ Request"), copy),
    element("pre.head", head.join("\n")),
    body && jsonBlock(body),
    element("details.curl", element("summary", "The curl command"), codeBlock(command)),
  );
}
