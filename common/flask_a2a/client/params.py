"""A caller's arguments, as the params of an operation."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ..core.model import Message, Part, Role, SendOptions, SendParams, TaskParams
from ..core.wire import Json, WireObject, new_id
from ..skills.file import File, part_of
from ..web.methods import Webhook
from .errors import InvalidCall
from .results import RemoteTask

Shape = TypeVar("Shape", bound=WireObject)
Files = Iterable[File | str | os.PathLike[str]]


@dataclass
class Draft:
    """The arguments of `send`, not yet checked. An `ask` that is done already needs none."""

    text: str | None = None
    data: Any = None
    files: Files = ()
    skill: str | None = None
    metadata: Mapping[str, Any] | None = None
    task: RemoteTask | str | None = None
    context_id: str | None = None
    webhook: str | None = None
    webhook_token: str | None = None
    message_id: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.files, Iterator):  # They may be read more than once.
            self.files = list(self.files)

    @property
    def task_id(self) -> str | None:
        return self.task.id if isinstance(self.task, RemoteTask) else self.task

    def params(self) -> SendParams:
        if any(isinstance(each, str) and not each.strip() for each in (self.task, self.context_id)):
            # Usually an unset variable. Sent as it is, it would start a new task or conversation.
            raise InvalidCall("A task's or a context's id is empty. Give one, or leave it out.")
        metadata = {**(self.metadata or {}), **({"skillId": self.skill} if self.skill else {})}
        message = checked(
            Message,
            message_id=self.message_id or new_id(),
            role=Role.USER,
            parts=self._parts(metadata),
            task_id=self.task_id,
            context_id=self.context_id or getattr(self.task, "context_id", None),
            metadata=metadata or None,
        )
        if not self.webhook:
            return SendParams(message=message)
        webhook = checked(Webhook, url=self.webhook, token=self.webhook_token).to_wire()
        options = SendOptions(task_push_notification_config=webhook)
        return SendParams(message=message, configuration=options)

    def _parts(self, metadata: Json) -> list[Part]:
        text, data = self.text, self.data
        if not isinstance(text, str | None):
            raise InvalidCall("The text must be a str. Send a dict as data=, and a file in files=.")
        if isinstance(self.files, str | os.PathLike | File):
            raise InvalidCall('files must be a list, such as ["report.txt"].')
        try:
            # Python would write NaN, and half of a surrogate pair, neither of which JSON can hold.
            json.dumps([text, data, metadata], allow_nan=False, ensure_ascii=False).encode()
            parts = [] if text is None else [Part(text=text)]
            parts += [] if data is None else [Part(data=data)]
            parts += [part_of(_as_file(each)) for each in self.files]
        except (TypeError, ValueError, OSError) as error:
            raise InvalidCall(f"The message cannot be sent: {error}") from None
        if not parts:
            raise InvalidCall("There is nothing to send. Give text, data or a file.")
        return parts


def without_waiting(params: SendParams) -> SendParams:
    options = params.options.model_copy(update={"return_immediately": True})
    return params.model_copy(update={"configuration": options})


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
