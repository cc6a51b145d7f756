"""A file, as a skill or a caller sees it, and the messages and artifacts that can give theirs."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_to_bytes

from ..core import model
from ..core.errors import A2AError, quoted
from ..core.model import Part, data_of, text_of
from ..core.wire import standard_base64
from ..system import media_type_of

# What senders say when they do not know a file's type.
UNKNOWN_TYPES = ("", "application/octet-stream", "binary/octet-stream", "application/unknown")
# And what some browsers say of any CSV file.
VAGUE_TYPES = (*UNKNOWN_TYPES, "application/vnd.ms-excel", "application/csv", "application/x-csv")


class UnreadableFile(A2AError):
    """A file has no text to give. Raised inside a skill, it rejects the task."""


@dataclass(init=False)
class File:
    """Bytes with a name, or a URL where they are. A URL is never fetched for you.

    A data: URL holds the bytes itself, so it gives `content` too.
    """

    content: bytes | None
    name: str | None
    media_type: str
    url: str | None

    def __init__(
        self,
        content: bytes | str | None = None,
        name: str | None = None,
        media_type: str | None = None,
        *,
        url: str | None = None,
    ) -> None:
        if (content is None) == (url is None):
            raise TypeError("A File takes either content or url=, and not both.")
        if url and url[:5].lower() == "data:":
            content, stated = _read_data_url(url)
            media_type = media_type or true_media_type(stated, name)
        self.content = content.encode() if isinstance(content, str) else content
        self.name = name
        unknown = "text/plain" if isinstance(content, str) else "application/octet-stream"
        self.media_type = media_type or guess_media_type(name) or unknown
        self.url = url

    @property
    def text(self) -> str:
        """The content, read as UTF-8."""
        label = f"The file {quoted(self.name)}" if self.name else "The file"
        if self.content is None:
            is_data_url = (self.url or "")[:5].lower() == "data:"
            cause = "a data: URL that is broken" if is_data_url else "a URL, which is not fetched"
            raise UnreadableFile(f"{label} is {cause}. Send it inline.")
        try:
            return self.content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UnreadableFile(f"{label} is not UTF-8 text. Save it as UTF-8.") from None


def part_of(file: File) -> Part:
    raw = None if file.url is not None else base64.b64encode(file.content or b"").decode()
    return Part(raw=raw, url=file.url, filename=file.name, media_type=file.media_type)


def file_of(part: Part) -> File:
    content = None if part.raw is None else base64.b64decode(part.raw)
    media_type = true_media_type(part.media_type, part.filename)
    return File(content, part.filename, media_type, url=part.url)


def files_of(parts: Iterable[Part]) -> list[File]:
    return [file_of(part) for part in parts if part.is_file]


class HasParts:
    """The plain ways to read a message or an artifact."""

    if TYPE_CHECKING:
        parts: list[Part]

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def data(self) -> Any:
        return data_of(self.parts)

    @property
    def files(self) -> list[File]:
        return files_of(self.parts)


class Message(HasParts, model.Message):
    """The core's Message, as an author or a caller is given it."""

    @classmethod
    def of(cls, message: model.Message) -> "Message":
        return cls.model_construct(**vars(message))


class Artifact(HasParts, model.Artifact):
    @classmethod
    def of(cls, artifact: model.Artifact) -> "Artifact":
        return cls.model_construct(**vars(artifact))


def _read_data_url(url: str) -> tuple[bytes | None, str]:
    """The content, if it can be read, and the media type."""
    header, comma, payload = url[len("data:") :].partition(",")
    content: bytes | None = unquote_to_bytes(payload) if comma else None
    if content and header.lower().endswith(";base64"):
        try:
            content = base64.b64decode(standard_base64(content.decode()))
        except ValueError:
            content = None
    return content, header.partition(";")[0] or "text/plain"


def true_media_type(label: str | None, name: str | None) -> str | None:
    """The sender's label, unless that is one of the usual empty ones and the name says more."""
    is_vague = bare_media_type(label) in VAGUE_TYPES
    return (guess_media_type(name) if is_vague else None) or label


def bare_media_type(label: str | None) -> str:
    return (label or "").partition(";")[0].strip().lower()


def guess_media_type(name: str | None) -> str | None:
    # With "./" in front, no name is mistaken for a URL.
    return media_type_of(f"./{name}")
