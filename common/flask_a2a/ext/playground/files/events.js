// Reads a reply of any version into one shape, so that the rest of the page knows no versions.

/** A stream's event, or the result of a send, a get or a cancel. */
export function readEvent(result) {
  // 1.0 wraps an event in an object whose one key names its kind.
  const body =
    result.task ?? result.message ?? result.statusUpdate ?? result.artifactUpdate ?? result;
  return {
    kind: kindOf(body),
    taskId: body.taskId ?? body.id,
    contextId: body.contextId ?? body.sessionId,
    status: body.status && readStatus(body.status),
    history: body.history?.map(readMessage),
    artifacts: (body.artifact ? [body.artifact] : (body.artifacts ?? [])).map(readArtifact),
    append: body.append ?? body.artifact?.append,
    message: body.parts && readMessage(body),
  };
}

// Told apart by their fields, because only 0.3 has "kind".
function kindOf(body) {
  if (body.parts) return "message";
  if (body.artifact) return "artifact update";
  if (body.status) return body.taskId || "final" in body ? "status update" : "task";
  return "result";
}

/** "TASK_STATE_INPUT_REQUIRED" becomes "input-required", as the older versions spell it. */
const plainWord = (word) =>
  word
    .replace(/^(TASK_STATE|ROLE)_/, "")
    .replace("_", "-")
    .toLowerCase();

const readStatus = ({ state, message, timestamp }) => ({
  state: plainWord(state),
  message: message && readMessage(message),
  time: Date.parse(timestamp),
});

const readMessage = ({ role, parts, metadata }) => ({
  role: plainWord(role),
  parts: readParts(parts, metadata),
  skillId: metadata?.skillId,
});

// 0.1 numbers its artifacts. Later versions give them ids.
const readArtifact = ({ artifactId, index, name, parts, metadata }) => ({
  key: artifactId ?? index,
  name,
  parts: readParts(parts, metadata),
});

// Before 1.0 a text part has no media type, so the metadata of what holds it gives that.
const readParts = (parts, metadata) =>
  parts
    .map(readPart)
    .map((part) => ("text" in part ? { mediaType: metadata?.mediaType, ...part } : part));

function readPart(part) {
  if (part.metadata?.data_part_compat) return { data: part.data.value };
  const { kind, type, ...content } = part;
  if (!part.file) return content;
  const { bytes, uri, name, mimeType } = part.file;
  return { raw: bytes, url: uri, filename: name, mediaType: mimeType };
}

export const isRunning = (state) => state === "submitted" || state === "working";
export const isWaiting = (state) => state === "input-required" || state === "auth-required";
