// HTTP requests, and the JSON texts that come back.

import { parse } from "./json.js";
import { Exchange } from "./wire.js";

/** Its message is for the user. With any other error, a call broke off after it had begun. */
export class Refusal extends Error {}
export class TokenRefusal extends Refusal {}
/** Nothing was wrong with the request itself, so it may work later. */
class Outage extends Refusal {}

export const isOutage = (error) =>
  error instanceof Refusal ? error instanceof Outage : error.name !== "AbortError";

// The page's own address and not the card's, which may name a host that this browser cannot reach.
export const BASE_URL = new URL(".", location.href).href;
export const CARD_URL = `${BASE_URL}.well-known/agent-card.json`;

const UNREACHABLE = "The agent cannot be reached. Check that it is running, and try again.";
const PROXY_FAILURES = [502, 503, 504];

/** Every request of one user. */
export class Connection {
  /** Whether the agent has taken this token, and has not refused it since. */
  isSignedIn = false;
  #token;
  #hangUp = new AbortController();

  constructor(token) {
    this.#token = token;
  }

  close() {
    this.#hangUp.abort();
  }

  /** Yields each reply, and shows it on the wire: one for a plain call, or a stream's events. */
  async *replies(request, signal) {
    signal = this.#orClosed(signal);
    signal.throwIfAborted();
    const headers = { ...request.headers, ...this.#credentials() };
    // The wire view never gets the token, so it cannot show it or copy it.
    const exchange = new Exchange({ ...request, hasToken: Boolean(this.#token) });
    try {
      const { url, method, body } = request;
      const response = await this.#fetch(url, { method, body, headers, signal });
      exchange.showResponse(response);
      const isStream = typeOf(response).startsWith("text/event-stream");
      for await (const text of isStream ? eventData(response.body) : [await response.text()]) {
        signal.throwIfAborted();
        const reply = isStream || typeOf(response).includes("json") ? parse(text) : undefined;
        exchange.showReply(text, reply);
        yield this.#checked(reply, response);
      }
    } catch (error) {
      if (!(error instanceof Refusal) || error.cause) {
        exchange.showEnd(signal.aborted ? "hung up" : "failed");
      }
      throw error;
    }
  }

  /** Asks one of the playground's own routes. They are not A2A, so the wire does not show them. */
  async ask(route, { query, json, signal }) {
    signal = this.#orClosed(signal);
    const response = await this.#fetch(`playground/${route}?${new URLSearchParams(query)}`, {
      method: json ? "POST" : "GET",
      body: JSON.stringify(json),
      headers: { "Content-Type": "application/json", ...this.#credentials() },
      signal,
    });
    const reply = typeOf(response).includes("json") ? await response.json() : undefined;
    signal.throwIfAborted();
    return this.#checked(reply, response);
  }

  #orClosed(signal) {
    return signal ? AbortSignal.any([signal, this.#hangUp.signal]) : this.#hangUp.signal;
  }

  #credentials() {
    if (/[^!-~]/.test(this.#token)) {
      throw new TokenRefusal("A token is ASCII, with no space. Paste it again.");
    }
    return this.#token ? { Authorization: `Bearer ${this.#token}` } : {};
  }

  async #fetch(url, options) {
    if (!JSON.rawJSON) throw new Refusal("This browser is too old to keep JSON exact. Update it.");
    try {
      return await fetch(url, { ...options, cache: "no-store" });
    } catch (cause) {
      options.signal.throwIfAborted();
      throw new Outage(UNREACHABLE, { cause });
    }
  }

  #checked(reply, { status, ok }) {
    if (status === 401) {
      this.isSignedIn = false;
      throw new TokenRefusal(
        this.#token
          ? "The token was refused. It may be mistyped, or have expired."
          : "Enter your token. This agent needs to know who you are.",
      );
    }
    if (ok && this.#token) this.isSignedIn = true;
    // 500 is a crash, which the same request would cause again.
    const Failure = status > 500 || status === 429 ? Outage : Refusal;
    if (reply?.error) throw new Failure(reply.error.message);
    if (reply) return reply;
    if (PROXY_FAILURES.includes(status)) throw new Outage(UNREACHABLE);
    throw new Failure(`The reply was HTTP ${status}, and not JSON.`);
  }
}

const typeOf = (response) => response.headers.get("Content-Type") ?? "";

/** Server-sent events. EventSource cannot POST. The agent writes each event on one line. */
async function* eventData(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const lines = read.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      yield* lines.filter((line) => line.startsWith("data: ")).map((line) => line.slice(6));
    }
  } finally {
    await reader.cancel();
  }
}
