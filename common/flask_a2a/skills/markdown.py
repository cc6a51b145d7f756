"""How an answer says that its text is Markdown.

Each text part has that media type. The artifact repeats it in its metadata, because a text part has
no media type in A2A 0.3 and 0.1.
"""

from collections.abc import Iterable

from ..core.model import Artifact
from .file import bare_media_type

PLAIN, MARKDOWN = "text/plain", "text/markdown"
MARK = {"mediaType": MARKDOWN}


def text_types_in(output_modes: Iterable[str]) -> set[str]:
    return {PLAIN, MARKDOWN}.intersection(map(bare_media_type, output_modes))


def marked(artifact: Artifact) -> Artifact:
    if all(part.text is None for part in artifact.parts):
        return artifact
    parts = [
        part if part.text is None else part.model_copy(update={"media_type": MARKDOWN})
        for part in artifact.parts
    ]
    metadata = (artifact.metadata or {}) | MARK
    return artifact.model_copy(update={"parts": parts, "metadata": metadata})
