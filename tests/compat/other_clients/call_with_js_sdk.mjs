// Calls the lab agent with @a2a-js/sdk, and prints what it got. Arguments: BINDING URL TOKEN TEXT.

import { randomUUID } from "node:crypto";
import { SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";

const [binding, url, token, words] = process.argv.slice(-4);
const transport = binding === "JSONRPC" ? new JsonRpcTransportFactory() : new RestTransportFactory();
// Without the slash, the SDK drops the URL's last segment when it looks for the card.
const client = await new ClientFactory({ transports: [transport] }).createFromUrl(`${url}/`);
const options = { serviceParameters: { "X-API-Key": token } };

const sending = (text, skillId, taskId) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], taskId },
    metadata: { skillId },
  });
const send = (...given) => client.sendMessage(sending(...given), options);
const text = (artifact) => artifact.parts[0].content.value;

let streamed = "";
for await (const { payload } of client.sendMessageStream(sending(words, "spell"), options)) {
  if (payload.$case === "artifactUpdate") streamed += text(payload.value.artifact);
}
const [answered, canceled] = [await send("Hello", "greet"), await send("Hello", "greet")];
await send("Ada", "greet", answered.id);
const ended = await client.cancelTask({ id: canceled.id }, options);

console.log(
  JSON.stringify({
    sent: text((await send(words, "repeat")).artifacts[0]),
    streamed,
    answered: text((await client.getTask({ id: answered.id }, options)).artifacts[0]),
    canceled: ended.status.state === TaskState.TASK_STATE_CANCELED,
  }),
);
