"""A file, as a skill or a caller sees it."""

import mimetypes
from dataclasses import dataclass

from .errors import UnreadableFile, quoted


@dataclass(init=False)
class File:
    """Bytes with a name, or a URL where they are. A URL is never fetched for you."""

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
            raise UnreadableFile(f"{label} is a URL, which is not fetched. Send it inline.")
        try:
            return self.content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UnreadableFile(f"{label} is not UTF-8 text. Save it as UTF-8.") from None


def guess_media_type(name: str | None) -> str | None:
    # With "./" in front, no name is mistaken for a URL.
    return mimetypes.guess_type(f"./{name}")[0]
