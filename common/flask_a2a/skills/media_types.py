"""Whether a skill takes a part of a message, by its media type."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..core.agent import DEFAULT_MODES
from ..core.errors import Fault, ProtocolError, quoted
from ..core.model import Part
from .file import UNKNOWN_TYPES, bare_media_type, file_of, true_media_type

ALSO_TEXT = re.compile(
    r"text/xml|application/((x-)?(yaml|toml|json|xml|sql|sh|javascript)|.*\+(xml|json))"
)
SPREADSHEET = re.compile("spreadsheet|ms-excel|apple.numbers")


def check_part(part: Part, position: int, skill: str, input_modes: Sequence[str] | None) -> None:
    """A skill that lists no modes takes text and data, and no files."""
    modes = input_modes or DEFAULT_MODES
    media_types = _media_types(part)
    if part.is_file and not input_modes:
        problem = (
            f"is a file, and the skill {skill!r} takes no files. "
            f"Send its content as a text or data part ({', '.join(modes)})."
        )
    elif not any(allows(modes, each) for each in media_types):
        problem = (
            f"is {'a file of type ' * part.is_file}{quoted(media_types[0])}. "
            f"The skill {skill!r} takes {', '.join(modes)}."
        )
        problem += _advice(media_types[0], modes) if part.is_file else ""
    else:
        return
    raise ProtocolError(Fault.CONTENT_TYPE_NOT_SUPPORTED, f"message.parts[{position}] {problem}")


def allows(modes: Sequence[str], media_type: str) -> bool:
    return any(fnmatchcase(media_type, mode) for mode in modes)


def _media_types(part: Part) -> list[str]:
    """The part's own type, then any plainer one that it also is."""
    stated = bare_media_type(part.media_type)
    if part.is_file:
        return _file_types(part, stated)
    if part.is_data:
        return [stated or "application/json", "application/json"]
    return [stated, "text/plain"] if stated.startswith("text/") else [stated or "text/plain"]


def _file_types(part: Part, stated: str) -> list[str]:
    own = bare_media_type(true_media_type(stated, part.filename))
    is_text = bool(ALSO_TEXT.fullmatch(own))
    if own in UNKNOWN_TYPES:
        file = file_of(part)
        own = bare_media_type(file.media_type)
        is_text = own in UNKNOWN_TYPES and _is_text(file.content)
    return [own, stated or own, *(["text/plain"] if is_text else [])]


def _is_text(content: bytes | None) -> bool:
    try:
        return content is not None and "\0" not in content.decode()
    except UnicodeDecodeError:
        return False


def _advice(media_type: str, modes: Sequence[str]) -> str:
    if SPREADSHEET.search(media_type) and allows(modes, "text/csv"):
        return " Save it as CSV, and send that."
    return " Save it as plain text, and send that." if allows(modes, "text/plain") else ""
