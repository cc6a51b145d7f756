"""A caller's arguments, as the params of an operation."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ..core.model import Message, Part, Role, SendParams, TaskParams
from ..core.wire import Json, WireObject, new_id
from ..skills.file import File, part_of
from ..web.methods import Webhook
from .errors import InvalidCall
from .results import RemoteTask

Shape = TypeVar("Shape", bound=WireObject)


def send_params(
    text: str | None,
    wait: bool = True,
    *,
    data: Any = None,
    files: Iterable[File | str | os.PathLike[str]] = (),
    skill: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    task: RemoteTask | str | None = None,
    context_id: str | None = None,
    webhook: str | None = None,
    webhook_token: str | None = None,
    message_id: str | None = None,
) -> SendParams:
    if any(isinstance(each, str) and not each.strip() for each in (task, context_id)):
        # Usually an unset variable. Sent as it is, it would start a new task or conversation.
        raise InvalidCall("A task's or a context's id is empty. Give one, or leave it out.")
    if not isinstance(text, str | None):
        raise InvalidCall("The text must be a str. Send a dict as data=, and a file in files=.")
    if isinstance(files, str | os.PathLike | File):
        raise InvalidCall('files must be a list, such as ["report.txt"].')
    metadata = {**(metadata or {}), **({"skillId": skill} if skill else {})}
    try:
        # Python would write NaN, and half of a surrogate pair, neither of which JSON can hold.
        json.dumps([text, data, metadata], allow_nan=False, ensure_ascii=False).encode()
        parts = [] if text is None else [Part(text=text)]
        parts += [] if data is None else [Part(data=data)]
        parts += [part_of(_as_file(each)) for each in files]
    except (TypeError, ValueError, OSError) as error:
        raise InvalidCall(f"The message cannot be sent: {error}") from None
    if not parts:
        raise InvalidCall("There is nothing to send. Give text, data or a file.")
    message = checked(
        Message,
        message_id=message_id or new_id(),
        role=Role.USER,
        parts=parts,
        task_id=task.id if isinstance(task, RemoteTask) else task,
        context_id=context_id or (task.context_id if isinstance(task, RemoteTask) else None),
        metadata=metadata or None,
    )
    options = {
        "return_immediately": None if wait else True,
        "task_push_notification_config": _webhook(webhook, webhook_token),
    }
    configuration = options if any(options.values()) else None
    return checked(SendParams, message=message, configuration=configuration)


def _webhook(url: str | None, token: str | None) -> Json | None:
    return checked(Webhook, url=url, token=token).to_wire() if url else None


def _as_file(file: File | str | os.PathLike[str]) -> File:
    if isinstance(file, File):
        return file
    path = Path(file)
    content = path.read_bytes()
    try:  # As a str it is text/plain where its name says nothing, as with NOTES or server.log.
        return File(content.decode(), path.name)
    except UnicodeDecodeError:
        return File(content, path.name)


def task_params(task: RemoteTask | str) -> TaskParams:
    task_id = task.id if isinstance(task, RemoteTask) else task.strip()
    if not task_id:
        raise InvalidCall(
            "There is no task id. An agent that answers with a message keeps no task."
        )
    return checked(TaskParams, id=task_id)


def checked(shape: type[Shape], **fields: Any) -> Shape:
    try:
        return shape(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidCall(f"{first['loc'][-1]}: {first['msg']}.") from None
