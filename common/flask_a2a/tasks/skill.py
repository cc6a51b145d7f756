"""An author's function: what it may be sent, and how the values that it gives become parts."""

import inspect
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..protocol import jsontext
from ..protocol.card import DEFAULT_MODES, SkillCard
from ..protocol.errors import Fault, ProtocolError, quoted
from ..protocol.file import File, guess_media_type
from ..protocol.model import Message, Part
from .turn import Failed, Turn

log = logging.getLogger(__name__)

ALLOWED = "A skill is a plain `def` that returns or yields a str, a dict, a File or a tuple of them"


@dataclass
class Skill:
    function: Callable[[Turn], Any]
    card: SkillCard
    input_modes: Sequence[str] | None
    makes_task: bool
    extended: bool

    def __post_init__(self) -> None:
        if inspect.iscoroutinefunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise TypeError(f"{self.card.id} is `async def`. {ALLOWED}.")
        try:
            inspect.signature(self.function).bind("turn")
        except TypeError:
            raise TypeError(f"{self.card.id} must take one argument, the Turn.") from None

    def check_input(self, message: Message) -> None:
        """A skill that lists no modes takes no files: it would answer without reading them."""
        modes = self.input_modes or DEFAULT_MODES
        for position, part in enumerate(message.parts):
            media_types = _media_types(part)
            listed = any(fnmatchcase(each, mode) for each in media_types for mode in modes)
            if not listed or (part.is_file and not self.input_modes):
                raise ProtocolError(
                    Fault.CONTENT_TYPE_NOT_SUPPORTED,
                    f"message.parts[{position}] is {'a file of type ' * part.is_file}"
                    f"{quoted(media_types[0])}. The skill {self.card.id!r} takes {', '.join(modes)}"
                    f"{'' if self.input_modes else ', as text and data parts'}.",
                )


def _media_types(part: Part) -> list[str]:
    """The part's own type, then any plainer one that it also is."""
    stated = (part.media_type or "").partition(";")[0].strip().lower()
    if part.is_file:
        return [stated or guess_media_type(part.filename) or "application/octet-stream"]
    if part.is_data:
        return [stated or "application/json", "application/json"]
    return [stated, "text/plain"] if stated.startswith("text/") else [stated or "text/plain"]


def to_parts(value: object) -> list[Part]:
    """What a skill returned or yielded. A wrong type is the author's slip, so it is spelled out."""
    try:
        return [_to_part(each) for each in (value if value and type(value) is tuple else [value])]
    except TypeError as error:
        log.exception("A skill gave a value that cannot be sent")
        raise Failed(f"TypeError: {error}") from None


def _to_part(value: object) -> Part:
    if isinstance(value, str):
        return Part(text=value)
    if isinstance(value, dict):
        return Part(data=json_copy(value, "The skill's dict"))
    if isinstance(value, File):
        return Part.from_file(value)
    raise TypeError(f"{ALLOWED}, and not {type(value).__name__}.")


def json_copy(value: object, label: str) -> Any:
    """A copy that is sure to come back from the store as it went in."""
    try:
        return jsontext.read(json.dumps(value).encode())
    except (TypeError, ValueError) as error:
        raise TypeError(f"{label} must hold JSON values alone: {error}.") from None
