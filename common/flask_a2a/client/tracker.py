"""Turns events, and snapshots that repeat them, into updates that give each word once."""

from ..core.model import (
    TURN_OVER,
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    Role,
    State,
    StatusUpdate,
    Task,
)
from .joining import RemoteSoFar
from .results import (
    UNSUCCESSFUL,
    RemoteTask,
    Update,
    content_of,
    has_answer,
    is_thought,
    run_together,
    words_of,
)


class Tracker:
    def __init__(self, task_id: str | None = None) -> None:
        self.task_id = task_id
        self.state = State.SUBMITTED
        self.has_task = False
        self._fold = RemoteSoFar(task_id or "", "")
        self._whole: Task | Message | None = None
        self._has_updates = False
        self._messaged: list[Part] = []  # Some servers stream a Message for each chunk.
        self._unjoined: dict[str, list[Part]] = {}
        self._given: dict[str | None, list[str]] = {}  # By artifact. None is for all other text.
        self._ahead: dict[str | None, str] = {}  # What was given, and is coming a second time.
        self._last_given: list[str] | None = None

    @property
    def has_answer(self) -> bool:
        """Whether any has come as an artifact or a message."""
        return any(map(content_of, [self._messaged, *self._unjoined.values()]))

    def task(self) -> RemoteTask:
        if isinstance(self._whole, Message):
            return RemoteTask(self._whole.model_copy(update={"parts": list(self._messaged)}))
        return RemoteTask(self._whole or self._added_up(), list(self._messaged))

    def add(self, event: Event, is_last: bool = True) -> Update:
        """`is_last` is for a bare message: whether no other event follows it."""
        if isinstance(event, Message) and not self.has_task:
            return self._add_bare_message(event, is_last)
        self._record(event)
        text = message = ""
        if isinstance(event, ArtifactUpdate):
            text = self._new_text_in(event.artifact, event.append)
        elif isinstance(event, Task) and self.state not in UNSUCCESSFUL:
            text = "".join(self._new_text_in(each, append=False) for each in event.artifacts or [])
        if isinstance(event, Task | StatusUpdate) and event.status.message:
            message = words_of(event.status.message.parts)
        if self.state in TURN_OVER and not any(map(self._given.get, self._unjoined)):
            text = self._new_text(None, self.task().text, append=False)
        return Update(self.task_id, self.state, text, message, self.task)

    def add_stored(self, task: Event) -> Update:
        """A stream may have broken off, so an answer that was fetched replaces what it gave."""
        if isinstance(task, Task) and has_answer(RemoteTask(task)):
            self._messaged, self._has_updates = [], False
        return self.add(task)

    def _add_bare_message(self, message: Message, is_last: bool) -> Update:
        self._whole = self._whole or message
        self._messaged += message.parts
        self.state = State.COMPLETED if is_last else State.WORKING
        text = self._new_text(None, run_together(message.parts), append=True)
        return Update(None, self.state, text, "", self.task)

    def _record(self, event: Event) -> None:
        fold = self._fold
        if isinstance(event, Task) and self._has_updates:
            event = self._with_what_it_omits(event)
        fold.add(event)
        match event:
            case StatusUpdate(status=status) if status.message and status.state not in TURN_OVER:
                # Progress is kept, because some servers give their answer in no other way.
                fold.add(status.message)
            case Message(role=Role.AGENT):
                self._messaged += event.parts
            case ArtifactUpdate(artifact=chunk, append=True):
                self._unjoined.setdefault(chunk.artifact_id, []).extend(chunk.parts)
            case ArtifactUpdate(artifact=artifact):
                self._unjoined[artifact.artifact_id] = list(artifact.parts)
            case Task():
                self._unjoined = {
                    each.artifact_id: list(each.parts) for each in event.artifacts or []
                }
        self._whole = event if isinstance(event, Task) else None
        self._has_updates |= not isinstance(event, Task)
        named = event.id if isinstance(event, Task) else event.task_id
        fold.task_id = named or self.task_id or ""
        fold.context_id = event.context_id or fold.context_id
        self.task_id, self.state, self.has_task = fold.task_id, fold.status.state, True

    def _with_what_it_omits(self, snapshot: Task) -> Task:
        """A server may leave out of a task what it has streamed already."""
        if snapshot.artifacts:
            return snapshot
        streamed = self._added_up()
        kept = {"artifacts": streamed.artifacts, "history": snapshot.history or streamed.history}
        return snapshot.model_copy(update=kept)

    def _added_up(self) -> Task:
        task = self._fold.task()
        for at, artifact in enumerate(artifacts := task.artifacts or []):
            # Joined to the text around it, a thought could not be told from the answer.
            if any(map(is_thought, parts := self._unjoined[artifact.artifact_id])):
                artifacts[at] = artifact.model_copy(update={"parts": list(parts)})
        return task

    def _new_text_in(self, artifact: Artifact, append: bool) -> str:
        return self._new_text(artifact.artifact_id, run_together(artifact.parts), append)

    def _new_text(self, artifact_id: str | None, text: str, append: bool) -> str:
        given = self._given.setdefault(artifact_id, [])
        continues = self._last_given is None or self._last_given is given
        # A resumed task streams its artifact again from the start.
        ahead = self._ahead.get(artifact_id, "") if append else "".join(given)
        self._ahead[artifact_id] = ahead[len(text) :] if ahead.startswith(text) else ""
        if ahead.startswith(text) or text.startswith(ahead):
            text = text[len(ahead) :]
        else:  # The artifact was replaced by another, so it starts again on a line of its own.
            text = "".join(given).removesuffix(ahead) + text
            given.clear()
            continues = False
        if not text:
            return ""
        given.append(text)
        self._last_given = given
        return text if continues else f"\n{text}"
