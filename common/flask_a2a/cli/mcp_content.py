"""What an agent said, as MCP content."""

import base64
import json
from contextlib import suppress
from urllib.parse import quote

from mcp import types

from ..client.results import RemoteTask
from ..skills.file import File, UnreadableFile


def text_block(text: str) -> types.TextContent:
    return types.TextContent(text=text)


def tool_error(words: str) -> types.CallToolResult:
    return types.CallToolResult(content=[text_block(words)], is_error=True)


def content_of(task: RemoteTask) -> list[types.ContentBlock]:
    """Data is given as text too, because many hosts show a model nothing else."""
    data = "" if task.data is None else json.dumps(task.data, ensure_ascii=False)
    texts = [text_block(each) for each in (task.text or task.message, data) if each]
    folder = f"a2a://tasks/{quote(task.id or 'none', safe='')}"
    files = [_file_block(file, f"{folder}/{n}") for n, file in enumerate(task.files, start=1)]
    return [*texts, *files]


def _file_block(file: File, folder: str) -> types.ContentBlock:
    name, media_type = file.name or "file", file.media_type
    if file.content is None:
        return types.ResourceLink(name=name, uri=file.url or "", mime_type=media_type)
    encoded = base64.b64encode(file.content).decode()
    if media_type.startswith("image/"):
        return types.ImageContent(data=encoded, mime_type=media_type)
    if media_type.startswith("audio/"):
        return types.AudioContent(data=encoded, mime_type=media_type)
    uri = f"{folder}/{quote(name, safe='')}"
    if media_type.startswith(("text/", "application/json")):
        with suppress(UnreadableFile):
            text = types.TextResourceContents(uri=uri, text=file.text, mime_type=media_type)
            return types.EmbeddedResource(resource=text)
    blob = types.BlobResourceContents(uri=uri, blob=encoded, mime_type=media_type)
    return types.EmbeddedResource(resource=blob)
