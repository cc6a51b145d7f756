"""How parts become an answer's text: whole parts get a line each, and chunks run together."""

from collections.abc import Iterable, Sequence

from ..core.model import Artifact, Part
from ..skills.markdown import MARKDOWN

# Google's ADK marks a model's reasoning, and the preview of a text that it then sends whole.
THOUGHT, PREVIEW = "adk_thought", "adk_partial"


def content_of(parts: Iterable[Part]) -> list[Part]:
    """The parts that can be an answer."""
    return [part for part in parts if part.text != "" and not _marks_of(part)]


def previews_in(parts: Iterable[Part]) -> str:
    """For an answer that was never sent whole."""
    return "".join(part.text or "" for part in parts if _marks_of(part) == [PREVIEW])


def _marks_of(part: Part) -> list[str]:
    return [mark for mark in (THOUGHT, PREVIEW) if (part.metadata or {}).get(mark)]


def text_in(parts: Iterable[Part], separator: str = "\n") -> str:
    return separator.join(part.text for part in content_of(parts) if part.text)


def text_of_messages(messages: Iterable[Sequence[Part]]) -> str:
    """Some servers send a message for each chunk."""
    return "".join(map(text_in, messages))


def join_chunks(chunks: Sequence[Artifact]) -> Artifact:
    """One artifact, in which a text that came in several chunks is one part."""
    runs: list[list[Part]] = []
    for chunk in chunks:
        for position, part in enumerate(chunk.parts):
            if position == 0 and runs and _continues(runs[-1][0], part):
                runs[-1].append(part)
            else:
                runs.append([part])
    metadata = {key: value for chunk in chunks for key, value in (chunk.metadata or {}).items()}
    joined = {"parts": [*map(_as_one, runs)], "metadata": metadata or None}
    return chunks[0].model_copy(update=joined)


def _continues(first: Part, part: Part) -> bool:
    """Whether a part is more of the same text. It need not repeat the type or the file's name.

    A text may turn out to be Markdown only after its start, once a model has begun to write it.
    """
    return (
        first.text is not None
        and part.text is not None
        and part.media_type in (None, first.media_type or MARKDOWN)
        and part.filename in (None, first.filename)
        and (part.metadata or None) == (first.metadata or None)
    )


def _as_one(run: list[Part]) -> Part:
    if len(run) == 1:
        return run[0]
    text = "".join(part.text or "" for part in run)
    media_type = next((part.media_type for part in run if part.media_type), None)
    return run[0].model_copy(update={"text": text, "media_type": media_type})
