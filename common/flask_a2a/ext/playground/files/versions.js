// How each A2A version spells a call. The page keeps parts as 1.0 does, and translates here.

// randomUUID() is missing on plain http, except at localhost.
export const newId = () =>
  [...crypto.getRandomValues(new Uint32Array(3))]
    .map((n) => n.toString(16).padStart(8, "0"))
    .join("");

export const VERSIONS = {
  "1.0": {
    methods: {
      send: "SendMessage",
      stream: "SendStreamingMessage",
      get: "GetTask",
      cancel: "CancelTask",
      subscribe: "SubscribeToTask",
    },
    extensionsHeader: "A2A-Extensions",
    sendParams: ({ parts, taskId, contextId, metadata }) => ({
      message: { messageId: newId(), role: "ROLE_USER", parts, taskId, contextId, metadata },
    }),
  },
  0.3: {
    methods: {
      send: "message/send",
      stream: "message/stream",
      get: "tasks/get",
      cancel: "tasks/cancel",
      subscribe: "tasks/resubscribe",
    },
    extensionsHeader: "X-A2A-Extensions",
    sendParams: ({ parts, taskId, contextId, metadata }) => ({
      message: {
        kind: "message",
        messageId: newId(),
        role: "user",
        parts: parts.map((part) => olderPart(part, "kind")),
        taskId,
        contextId,
        metadata,
      },
    }),
  },
  0.1: {
    methods: {
      send: "tasks/send",
      stream: "tasks/sendSubscribe",
      get: "tasks/get",
      cancel: "tasks/cancel",
      subscribe: "tasks/resubscribe",
    },
    extensionsHeader: "X-A2A-Extensions",
    // Here the client names the task and the conversation. Later versions leave that to the agent.
    clientNamesTask: true,
    sendParams: ({ parts, taskId = newId(), contextId = newId(), metadata }) => ({
      id: taskId,
      sessionId: contextId,
      message: { role: "user", parts: parts.map((part) => olderPart(part, "type")), metadata },
    }),
  },
};

/** Before 1.0 a part names its kind, in the field `tag`. */
function olderPart({ text, data, raw, url, filename, mediaType }, tag) {
  if (text !== undefined) return { [tag]: "text", text };
  if (data === undefined) {
    return { [tag]: "file", file: { name: filename, mimeType: mediaType, bytes: raw, uri: url } };
  }
  if (JSON.stringify(data).startsWith("{")) return { [tag]: "data", data };
  // Older data parts hold only objects. The official SDKs wrap any other value, and mark it so.
  return { [tag]: "data", data: { value: data }, metadata: { data_part_compat: true } };
}
