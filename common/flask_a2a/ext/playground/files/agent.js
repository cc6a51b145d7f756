// The agent, as a client sees it: a card to read, and JSON-RPC methods to call.

import { BASE_URL, CARD_URL, Connection } from "./http.js";
import { retry } from "./retry.js";
import { VERSIONS } from "./versions.js";

export class Agent {
  /** A promise, which a call made in the first moments waits for. */
  card = retry(readCard);
  version;
  #lastCallId = 0;

  /** Yields its result, or each of a stream's. `newTaskId` is an id that the page has made up. */
  async *call(connection, operation, params, { signal, newTaskId }) {
    const { version } = this;
    const { methods, extensionsHeader } = VERSIONS[version];
    const method = methods[operation];
    const headers = { "Content-Type": "application/json", "A2A-Version": version };
    const { capabilities } = await this.card;
    const required = capabilities.extensions?.filter((each) => each.required) ?? [];
    if (required.length) headers[extensionsHeader] = required.map((each) => each.uri).join(", ");
    const body = JSON.stringify({ jsonrpc: "2.0", id: ++this.#lastCallId, method, params });
    const request = { title: method, version, method: "POST", url: BASE_URL, headers, body };
    for await (const reply of connection.replies({ ...request, newTaskId }, signal)) {
      yield reply.result;
    }
  }
}

async function readCard() {
  const request = { title: "Agent card", method: "GET", url: CARD_URL, headers: {} };
  for await (const card of new Connection("").replies(request)) return card;
}
