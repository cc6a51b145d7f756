// One HTTP request, and the JSON texts that come back. All of it is shown on the wire.

import { byId } from "./dom.js";
import { parse } from "./json.js";
import { Exchange } from "./wire.js";

/** The agent answered, and said no. Any other error leaves it unknown whether the call arrived. */
export class Refusal extends Error {}

/** Yields each reply: one for a plain call, and one for each event of a stream. */
export async function* replies(request, signal) {
  if (!JSON.rawJSON) throw new Refusal("This browser is too old to keep JSON exact. Update it.");
  const { url, method, headers, body } = request;
  const token = readToken();
  // The wire view never gets the token, so it cannot show it or copy it.
  const exchange = new Exchange({ ...request, hasToken: Boolean(token) });
  const credentials = token ? { Authorization: `Bearer ${token}` } : {};
  try {
    const options = { method, body, signal, headers: { ...headers, ...credentials } };
    const response = await fetch(url, { ...options, cache: "no-store" });
    exchange.showResponse(response);
    if (response.status === 401) byId("token").focus();
    const type = response.headers.get("Content-Type") ?? "";
    const isStream = type.startsWith("text/event-stream");
    for await (const text of isStream ? eventData(response.body) : [await response.text()]) {
      const reply = isStream || type.includes("json") ? parse(text) : undefined;
      exchange.showReply(text, reply);
      if (reply?.error) throw new Refusal(reply.error.message);
      if (!reply) throw new Error(`the reply was HTTP ${response.status}, and not JSON`);
      yield reply;
    }
  } catch (error) {
    if (!(error instanceof Refusal)) exchange.showEnd(signal?.aborted ? "hung up" : "failed");
    throw error;
  }
}

function readToken() {
  const token = byId("token")
    .value.trim()
    .replace(/^Bearer\s+/i, "");
  if (/[^!-~]/.test(token)) throw new Refusal("A token is ASCII, with no space. Paste it again.");
  return token;
}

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
