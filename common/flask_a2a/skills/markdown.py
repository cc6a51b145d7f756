"""How an answer says that its text is Markdown.

Each text part has that media type, and the artifact repeats it in its metadata. That copy lasts
where a part's own does not: in A2A 0.3 and 0.1, and when a task's chunks are joined into one part.
"""

from collections.abc import Iterable

from ..core.log import Stream
from ..core.model import Artifact, Task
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


def is_marked(artifact: Artifact) -> bool:
    return MARK.items() <= (artifact.metadata or {}).items()


def restore_marks(task: Task) -> Task:
    """Gives the text that was joined from chunks its media type again."""
    if task.artifacts:
        task.artifacts = [marked(each) if is_marked(each) else each for each in task.artifacts]
    return task


def restore_marks_in(stream: Stream) -> Stream:
    """A stream opens with the task as it stands. Its later chunks are as they were written."""
    yield [restore_marks(each) if isinstance(each, Task) else each for each in next(stream)]
    yield from stream
