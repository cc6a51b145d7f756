"""Follows a task until it ends or asks for something: by its events and, if need be, by polling."""

import logging
import time
from collections.abc import Iterator

from ..core.model import (
    TURN_OVER,
    ArtifactUpdate,
    Event,
    Message,
    State,
    Status,
    StatusUpdate,
    Task,
)
from ..web import methods
from .channel import Channel, Events
from .deadline import Deadline
from .errors import CallError, RemoteError, Unreachable, UnreadableEvent
from .results import UNSUCCESSFUL, Update, has_answer
from .tracker import Tracker

FIRST_POLL, SLOWEST_POLL = 0.02, 1.0
ANSWERED = TURN_OVER - UNSUCCESSFUL

log = logging.getLogger(__package__)


class Follower:
    def __init__(self, channel: Channel, tracker: Tracker, deadline: Deadline) -> None:
        self._channel = channel
        self._tracker = tracker
        self._deadline = deadline
        self._unreadable: UnreadableEvent | None = None
        # An unreadable event may have been a chunk, so those after it wait for the stored task.
        self._held_chunks: list[ArtifactUpdate] = []

    def follow(self, events: Events) -> Iterator[Update]:
        try:
            try:
                yield from self._listen(events)
            except (Unreachable, RemoteError) as error:
                self._recover_from(error)
            yield from self._poll()
        except CallError as error:
            error.task_id = self._tracker.task_id or error.task_id
            raise

    def _listen(self, events: Events) -> Iterator[Update]:
        tracker = self._tracker
        # With no task, only the stream's end says which message is the last. So each waits a turn.
        message: Message | None = None
        for event in events:
            if isinstance(event, UnreadableEvent):
                self._unreadable = self._unreadable or event
                continue
            if message:
                yield tracker.add(message, is_last=False)
                message = None
            if isinstance(event, Message) and not tracker.has_task:
                message = event
            elif isinstance(event, ArtifactUpdate) and self._unreadable and tracker.has_task:
                self._held_chunks.append(event)
            elif self._ends_without_all_the_answer(event):
                yield from self._end_with_stored_task(event)
                return
            else:
                yield tracker.add(event)
            if tracker.state in TURN_OVER:
                return
        if message:
            self._warn_of_any_gap()
            yield tracker.add(message)

    def _ends_without_all_the_answer(self, event: Event) -> bool:
        match event:
            case Task() if self._unreadable:
                return event.status.state in TURN_OVER and not event.artifacts
            case StatusUpdate() if self._unreadable:
                return event.status.state in TURN_OVER
            case StatusUpdate(status=Status(message=None)) if event.status.state in ANSWERED:
                return not self._tracker.has_answer  # The stored task has it, if there is one.
        return False

    def _end_with_stored_task(self, last: Event) -> Iterator[Update]:
        task_id = last.id if isinstance(last, Task) else last.task_id
        try:
            if task_id and self._is_to_be_believed(stored := self._get(task_id)):
                yield self._tracker.add_stored(stored)
                return
        except RemoteError as error:  # The server may keep no tasks.
            if error.is_temporary:
                raise
        self._warn_of_any_gap()
        yield from map(self._tracker.add, [*self._held_chunks, last])

    def _is_to_be_believed(self, stored: Event) -> bool:
        """A server that keeps the history would keep an answer too, so it may say there is none."""
        task = Tracker().add(stored).task
        if task.state is not State.COMPLETED or has_answer(task):
            return True
        return bool(task.history) and not self._unreadable

    def _get(self, task_id: str) -> Event:
        return self._channel.call_about_task(methods.GET, task_id, self._deadline)

    def _warn_of_any_gap(self) -> None:
        if self._unreadable:
            log.warning("An event was skipped, so the answer may lack a part. %s", self._unreadable)

    def _recover_from(self, error: Unreachable | RemoteError) -> None:
        """A call that breaks off is no loss, once its task is known to be under way."""
        is_refusal = isinstance(error, RemoteError) and error.code and not error.is_temporary
        is_under_way = error.task_id or (self._tracker.has_task and self._tracker.task_id)
        if is_refusal or not is_under_way:
            raise error
        self._tracker.task_id = self._tracker.task_id or error.task_id
        self._deadline.pause_after(error)

    def _poll(self) -> Iterator[Update]:
        tracker, pause, before = self._tracker, FIRST_POLL, None
        while tracker.state not in TURN_OVER:
            if not tracker.task_id:
                raise RemoteError("The reply has no answer, and names no task to ask for one.")
            if (event := self._get(tracker.task_id)) != before:
                yield tracker.add_stored(before := event)
            if tracker.state not in TURN_OVER:
                time.sleep(min(pause, self._deadline.left()))
                pause = min(pause * 1.3, SLOWEST_POLL)
