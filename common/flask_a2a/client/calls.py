"""The calls that an agent somewhere else takes."""

import builtins
import logging
from collections.abc import Iterator, Mapping
from typing import Any

from ..compat.older import fields
from ..core.model import Event
from ..web import methods
from ..web.methods import ListParams
from . import card as cards
from .channel import Channel, Events
from .deadline import Deadline
from .errors import RemoteError, Unreachable, UnreadableEvent
from .following import Follower
from .params import Draft, Files, checked, task_params, without_waiting
from .results import RemoteTask, Update
from .sending import send_for_events
from .tracker import Tracker

TIMEOUT = 330.0  # A little more than our own agents give a task, so that their reason is heard.
QUICK_TIMEOUT = 30.0

log = logging.getLogger(__package__)


class Calls:
    """Each `timeout` is one deadline for the whole call, in seconds. None sets no deadline."""

    def __init__(self, url: str, channel: Channel) -> None:
        self.url = url
        self.card = channel.card
        self.name = str(self.card["name"])
        self.skills = cards.skills(self.card)
        self._channel = channel
        self._separator = cards.part_separator(self.card)

    def __repr__(self) -> str:
        return f"<RemoteAgent {self.name!r} at {self.url}>"

    @property
    def examples(self) -> list[str]:
        """What the card suggests sending to its first skill, which is the default one."""
        return self.skills[0].examples if self.skills else []

    def send(
        self,
        text: str | None = None,
        *,
        data: Any = None,
        files: Files = (),
        skill: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        task: RemoteTask | str | None = None,
        context_id: str | None = None,
        webhook: str | None = None,
        webhook_token: str | None = None,
        wait: bool = True,
        timeout: float | None = TIMEOUT,
    ) -> RemoteTask:
        """Sends a message, and waits until its task ends or asks for something."""
        draft = Draft(text, data, files, skill, metadata, task, context_id, webhook, webhook_token)
        return self._send(draft, wait, timeout)

    def stream(
        self,
        text: str | None = None,
        *,
        data: Any = None,
        files: Files = (),
        skill: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        task: RemoteTask | str | None = None,
        context_id: str | None = None,
        webhook: str | None = None,
        webhook_token: str | None = None,
        timeout: float | None = TIMEOUT,
    ) -> Iterator[Update]:
        """Like `send`, but yields updates as they come. Polls an agent that cannot stream."""
        draft = Draft(text, data, files, skill, metadata, task, context_id, webhook, webhook_token)
        return self._send_and_follow(draft, timeout)

    def subscribe(
        self, task: RemoteTask | str, *, timeout: float | None = TIMEOUT
    ) -> Iterator[Update]:
        """Yields a task as it stands, and then its updates until it ends or asks for something."""
        deadline, params = Deadline(timeout), task_params(task)

        def events() -> Events:
            try:
                if self._channel.streams:
                    yield from self._channel.events(methods.SUBSCRIBE, params, deadline)
            except (RemoteError, Unreachable) as error:
                # A task that has just ended refuses a subscriber. A poll then tells how it ended.
                if error.is_temporary:
                    deadline.pause_after(error)

        return self._follow(events(), deadline, params.id)

    def poll(self, task: RemoteTask | str, *, timeout: float | None = TIMEOUT) -> Iterator[Update]:
        """Like `subscribe`, but holds no connection open."""
        return self._follow(iter([]), Deadline(timeout), task_params(task).id)

    def get(self, task: RemoteTask | str, *, timeout: float | None = QUICK_TIMEOUT) -> RemoteTask:
        return self._call_about(task, methods.GET, timeout)

    def cancel(
        self, task: RemoteTask | str, *, timeout: float | None = QUICK_TIMEOUT
    ) -> RemoteTask:
        return self._call_about(task, methods.CANCEL, timeout)

    def list(
        self,
        *,
        context_id: str | None = None,
        state: str | None = None,
        limit: int = 50,
        timeout: float | None = QUICK_TIMEOUT,
    ) -> builtins.list[RemoteTask]:
        """The caller's newest tasks. Only A2A 1.0 can list them."""
        deadline, tasks = Deadline(timeout), builtins.list[RemoteTask]()
        params = checked(
            ListParams,
            context_id=context_id,
            status=state and f"TASK_STATE_{state.upper().replace('-', '_')}",
            page_size=min(limit, 100),
            include_artifacts=True,
        )
        while len(tasks) < limit:
            interface, results = self._channel.call(methods.LIST, params, deadline)
            listed = fields(page := next(results)).get("tasks", [])
            if not isinstance(page, dict) or not isinstance(listed, builtins.list):
                raise RemoteError("The reply is not a page of tasks.")
            for each in listed:
                try:
                    tasks.append(self._task_of(self._channel.read(interface, each)))
                except UnreadableEvent as error:
                    log.warning("A task is left out of the list. %s", error)
            params.page_token = fields(page).get("nextPageToken")
            if not params.page_token:
                break
        return tasks[:limit]

    def _send(self, draft: Draft, wait: bool, timeout: float | None) -> RemoteTask:
        deadline, params = Deadline(timeout), draft.params()
        params = params if wait else without_waiting(params)
        events = self._channel.events(methods.SEND, params, deadline)
        for update in self._follow(events, deadline, params.message.task_id):
            if update.task_id and not wait:
                break
        return update.task

    def _send_and_follow(
        self, draft: Draft, timeout: float | None, may_stream: bool = True
    ) -> Iterator[Update]:
        deadline, params = Deadline(timeout), draft.params()
        events = send_for_events(self._channel, params, deadline, may_stream)
        return self._follow(events, deadline, params.message.task_id)

    def _follow(self, events: Events, deadline: Deadline, task_id: str | None) -> Iterator[Update]:
        return Follower(self._channel, Tracker(task_id, self._separator), deadline).follow(events)

    def _call_about(
        self, task: RemoteTask | str, operation: str, timeout: float | None
    ) -> RemoteTask:
        task_id = task_params(task).id
        return self._task_of(self._channel.call_about_task(operation, task_id, Deadline(timeout)))

    def _task_of(self, event: Event) -> RemoteTask:
        return Tracker(separator=self._separator).add(event).task
