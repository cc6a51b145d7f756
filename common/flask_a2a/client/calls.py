"""The calls that an agent somewhere else takes."""

import builtins
import logging
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from ..compat.older import fields
from ..core import model
from ..core.errors import Fault
from ..core.model import Event, SendParams, State
from ..core.wire import Json, WireObject
from ..web import methods
from ..web.methods import SENDING, ListParams
from . import card as cards
from .deadline import Deadline
from .errors import (
    RemoteError,
    Unreachable,
    UnreadableEvent,
    naming_task,
)
from .following import Events, Follower
from .http import Http
from .interface import DIALECTS, Interface
from .params import checked, send_params, task_params
from .resending import is_safe_to_resend, until_answered
from .results import RemoteTask, Update
from .tracker import Tracker

TIMEOUT = 330.0  # A little more than our own agents give a task, so that their reason is heard.
QUICK_TIMEOUT = 30.0

log = logging.getLogger(__package__)


class Calls:
    """Each `timeout` is one deadline for the whole call, in seconds."""

    def __init__(self, url: str, card: Json, interfaces: list[Interface], http: Http) -> None:
        self.url = url
        self.card = card
        self.name = str(card["name"])
        self.skills = cards.skills(card)
        self._interfaces = [each.with_file_encoding(http.headers) for each in interfaces]
        self._has_answered = False
        self._http = http

    def __repr__(self) -> str:
        return f"<RemoteAgent {self.name!r} at {self.url}>"

    @property
    def examples(self) -> list[str]:
        """What the card suggests sending to its first skill, which is the default one."""
        return self.skills[0].examples if self.skills else []

    def send(
        self, text: str | None = None, *, wait: bool = True, timeout: float = TIMEOUT, **more: Any
    ) -> RemoteTask:
        """Sends a message, and waits until its task ends or asks for something.

        Also takes data, files, skill, metadata, task, context_id, webhook and webhook_token.
        """
        deadline, params = Deadline(timeout), send_params(text, wait, **more)
        tracker = self._tracker(params.message.task_id)
        for _ in self._follow(self._events(methods.SEND, params, deadline), deadline, tracker):
            if not wait and tracker.has_task and tracker.task_id:
                break
        return tracker.task()

    def stream(
        self, text: str | None = None, *, timeout: float = TIMEOUT, **more: Any
    ) -> Iterator[Update]:
        """Like `send`, but yields updates as they come. Polls an agent that cannot stream."""
        deadline, params = Deadline(timeout), send_params(text, **more)
        operation = methods.STREAM if self._streams else methods.SEND
        events = self._events(operation, params, deadline)
        if params.message.task_id and self._streams:
            events = _after_the_question(events)
        return self._follow(events, deadline, self._tracker(params.message.task_id))

    def subscribe(self, task: RemoteTask | str, *, timeout: float = TIMEOUT) -> Iterator[Update]:
        """Yields a task as it stands, and then its updates until it ends or asks for something."""
        deadline, params = Deadline(timeout), task_params(task)

        def events() -> Events:
            try:
                if self._streams:
                    yield from self._events(methods.SUBSCRIBE, params, deadline)
            except (RemoteError, Unreachable) as error:
                # A task that has just ended refuses a subscriber. A poll then tells how it ended.
                if error.is_temporary:
                    deadline.wait_out(error)

        return self._follow(events(), deadline, self._tracker(params.id))

    def poll(self, task: RemoteTask | str, *, timeout: float = TIMEOUT) -> Iterator[Update]:
        """Like `subscribe`, but holds no connection open."""
        return self._follow([], Deadline(timeout), self._tracker(task_params(task).id))

    def get(self, task: RemoteTask | str, *, timeout: float = QUICK_TIMEOUT) -> RemoteTask:
        return self._tracker().add(self._get(task, Deadline(timeout))).task

    def cancel(self, task: RemoteTask | str, *, timeout: float = QUICK_TIMEOUT) -> RemoteTask:
        params = task_params(task)
        with naming_task(params.id):
            interface, results = self._open(methods.CANCEL, params, Deadline(timeout))
            return self._tracker().add(interface.read(next(results))).task

    def list(
        self,
        *,
        context_id: str | None = None,
        state: str | None = None,
        limit: int = 50,
        timeout: float = QUICK_TIMEOUT,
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
            interface, page = self._read(methods.LIST, params, deadline)
            listed = fields(page).get("tasks", [])
            if not isinstance(page, dict) or not isinstance(listed, builtins.list):
                raise RemoteError("The reply is not a page of tasks.")
            for each in listed:
                try:
                    tasks.append(self._tracker().add(interface.read(each)).task)
                except UnreadableEvent as error:
                    log.warning("A task is left out of the list. %s", error)
            params.page_token = fields(page).get("nextPageToken")
            if not params.page_token:
                break
        return tasks[:limit]

    @property
    def _streams(self) -> bool:
        usable = self._interfaces and not self._interfaces[0].is_python_a2a
        return bool(usable) and cards.has_capability(self.card, "streaming")

    def _tracker(self, task_id: str | None = None) -> Tracker:
        return Tracker(task_id, cards.part_separator(self.card))

    def _open(
        self, operation: str, params: WireObject, deadline: Deadline
    ) -> tuple[Interface, Iterator[Any]]:
        call = partial(self._call, operation, params, deadline)
        if isinstance(params, SendParams) and is_safe_to_resend(self.card, params.message):
            keyed = self._http.with_header("Idempotency-Key", params.message.message_id)
            return until_answered(partial(call, keyed), deadline)
        return call(self._http)

    def _call(
        self, operation: str, params: WireObject, deadline: Deadline, http: Http
    ) -> tuple[Interface, Iterator[Any]]:
        """Calls the first interface that knows the call. Raises any other error."""
        refusals = []
        for interface in self._interfaces:
            results = interface.call(http, operation, params, deadline)
            try:
                first = next(results, None)
            except RemoteError as error:
                if not error.is_unknown_call:
                    if operation in SENDING and not self._has_answered:
                        _suggest_older_version(interface, error)
                    raise
                refusals.append(error)
                continue
            self._interfaces = sorted(self._interfaces, key=lambda each: each is not interface)
            self._has_answered = True
            return interface, chain([first], results)
        if refusals:
            raise next((error for error in refusals if error.code), refusals[0])
        raise RemoteError(
            f"The card of {self.name} lists no interface that fits. This client speaks JSONRPC in "
            f"A2A {', '.join(DIALECTS)}, and HTTP+JSON in 1.0 and 0.3."
        )

    def _read(
        self, operation: str, params: WireObject, deadline: Deadline
    ) -> tuple[Interface, Any]:
        """A call that changes nothing, and so can be tried again."""
        interface, results = deadline.keep_trying(lambda: self._open(operation, params, deadline))
        return interface, next(results)

    def _get(self, task: RemoteTask | str, deadline: Deadline) -> Event:
        params = task_params(task)
        with naming_task(params.id):
            interface, result = self._read(methods.GET, params, deadline)
            return interface.read(result)

    def _events(self, operation: str, params: WireObject, deadline: Deadline) -> Events:
        """An event that cannot be read is given as its error, and raised only if all are so."""
        interface, results = self._open(operation, params, deadline)
        failure, has_read_any = RemoteError("The reply is empty."), False
        for result in results:
            if isinstance(result, dict) and not fields(result):
                continue
            try:
                yield interface.read(result)
                has_read_any = True
            except UnreadableEvent as error:
                failure = error
                yield error
        if not has_read_any:
            raise failure

    def _follow(self, events: Events, deadline: Deadline, tracker: Tracker) -> Iterator[Update]:
        follower = Follower(tracker, deadline, get=lambda task_id: self._get(task_id, deadline))
        return follower.follow(events)


def _suggest_older_version(interface: Interface, error: RemoteError) -> None:
    """A server of 0.3 may choke on a method of 1.0, and not say that it has no such method."""
    is_vague = error.code in (None, Fault.INVALID_PARAMS.code) and not error.reason
    if interface.dialect.version == "1.0" and is_vague and not error.is_temporary:
        advice = 'If the server is older than its card says, try --a2a-version 0.3 (version="0.3").'
        error.args = (f"{error} {advice}",)


def _after_the_question(events: Events) -> Events:
    """The stream of an answer may open with the task as it was, still waiting for that answer."""
    for position, event in enumerate(events):
        if (
            position == 0
            and isinstance(event, model.Task)
            and event.status.state in model.INTERRUPTED
        ):
            event.status = model.Status(state=State.WORKING)
        yield event
