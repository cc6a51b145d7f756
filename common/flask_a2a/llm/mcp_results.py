"""An MCP tool's result, as a value that a skill could return."""

import json
from base64 import b64decode
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from mcp import types

from ..core.turn import Failed
from ..skills.file import File


def value_of(result: types.CallToolResult) -> Any:
    values: list[Any] = [_read(block) for block in result.content]
    if result.is_error:
        words = "\n".join(each for each in values if isinstance(each, str))
        raise Failed(words or "The tool failed, and gave no reason.")
    # Servers send their data a second time as text.
    data = result.structured_content
    if data is not None and not _is_wrapped_copy(data, values):
        values = [each for each in values if not _is_json_of(data, each)]
        values.append(data if isinstance(data, dict | list | str) else json.dumps(data))
    # A model is told only a file's name, and an embedded text is there for it to read.
    held = [each.resource for each in result.content if isinstance(each, types.EmbeddedResource)]
    values += [each.text for each in held if isinstance(each, types.TextResourceContents)]
    return tuple(values) if len(values) > 1 else next(iter(values), "")


def _read(block: types.ContentBlock) -> str | File:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return File(name=block.name, media_type=block.mime_type, url=block.uri)
    if not isinstance(block, types.EmbeddedResource):
        return File(b64decode(block.data), media_type=block.mime_type)
    resource = block.resource
    name = unquote(PurePosixPath(urlsplit(resource.uri).path).name) or None
    if isinstance(resource, types.TextResourceContents):
        return File(resource.text, name, resource.mime_type)
    return File(b64decode(resource.blob), name, resource.mime_type)


def _is_wrapped_copy(data: Any, values: list[str | File]) -> bool:
    """The official SDK wraps a plain value as {"result": …}, and sends a block for each item."""
    if not isinstance(data, dict) or list(data) != ["result"]:
        return False
    items = data["result"] if isinstance(data["result"], list) else [data["result"]]
    return len(items) == len(values) > 0 and all(
        isinstance(value, File) or value == item or _is_json_of(item, value)
        for item, value in zip(items, values, strict=True)
    )


def _is_json_of(data: Any, value: str | File) -> bool:
    try:
        return isinstance(value, str) and bool(json.loads(value) == data)
    except ValueError:
        return False
