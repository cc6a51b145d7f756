"""The file `.env` in the working folder."""

import io
import re
from pathlib import Path
from typing import Any

from dotenv import dotenv_values, load_dotenv

from .errors import SettingError

PATH = Path(".env")
LINE = re.compile(
    r"""[^\S\n]*
    (   (export[^\S\n]+)? (?P<name>[^=\#\s]+) [^\S\n]* = [^\S\n]*
        ( "(\\.|[^"\\])*" | '(\\.|[^'\\])*' | (?![^\S\n]|["']) [^\n]* )  # Quotes may span lines.
    )?
    [^\S\n]* (\#[^\n]*)? (\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)


def load_env_file() -> None:
    """Fills in what the environment lacks."""
    if PATH.is_file():
        load_dotenv(stream=_checked())


def settings_in_env_file() -> dict[str, Any]:
    """The file's values, without changing the environment, if it holds any A2A setting."""
    is_ours = PATH.is_file() and b"A2A_" in PATH.read_bytes()
    return dict(dotenv_values(stream=_checked())) if is_ours else {}


def _checked() -> io.StringIO:
    """dotenv skips a line that it cannot read, which could leave an agent without its tokens."""
    try:
        text = PATH.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingError(f"{PATH} is not UTF-8 text. Save it as UTF-8.") from None
    position = 0
    while position < len(text):
        line = LINE.match(text, position)
        if not line or not (line["name"] or "").isprintable():
            number = text.count("\n", 0, position) + 1
            raise SettingError(f"{PATH}, line {number}: write it as NAME=value.")
        position = line.end()
    return io.StringIO(text)
