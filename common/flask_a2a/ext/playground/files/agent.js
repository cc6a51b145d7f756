// The agent, as a client sees it: a card to read, and JSON-RPC methods to call.

import { Connection } from "./http.js";
import { VERSIONS } from "./versions.js";

// The page's own address and not the card's, which may name a host that this browser cannot reach.
const BASE_URL = new URL(".", location.href).href;

export class Agent {
  /** A promise, which a call made in the first moments waits for. */
  card = readCard();
  version;
  #lastCallId = 0;

  /** Yields the call's result, or each of a stream's results. */
  async *call(connection, operation, params, signal) {
    const { version } = this;
    const { methods, extensionsHeader } = VERSIONS[version];
    const method = methods[operation];
    const headers = { "Content-Type": "application/json", "A2A-Version": version };
    const { capabilities } = await this.card;
    const required = capabilities.extensions?.filter((each) => each.required) ?? [];
    if (required.length) headers[extensionsHeader] = required.map((each) => each.uri).join(", ");
    const body = JSON.stringify({ jsonrpc: "2.0", id: ++this.#lastCallId, method, params });
    const request = { title: method, version, method: "POST", url: BASE_URL, headers, body };
    for await (const reply of connection.replies(request, signal)) yield reply.result;
  }
}

async function readCard() {
  const url = `${BASE_URL}.well-known/agent-card.json`;
  const request = { title: "Agent card", method: "GET", url, headers: {} };
  for await (const card of new Connection("").replies(request)) return card;
}
