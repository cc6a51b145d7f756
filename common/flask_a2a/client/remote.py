"""An agent somewhere else, and the calls that it takes."""

import builtins
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from ..protocol import model
from ..protocol.dialects import DIALECTS, major_minor
from ..protocol.fields import Json, Model
from ..protocol.model import RESTING, Event, State
from ..protocol.operations import ListParams, Operation
from . import card as cards
from .errors import CallError, InvalidCall, RemoteError, Unreachable
from .http import Deadline, Http, Watcher
from .interface import JSONRPC, REST, Interface
from .params import checked, send_params, task_params
from .results import Task, Tracker, Update

TIMEOUT = 330.0  # A little more than our own agents give a task, so that their reason is heard.
QUICK_TIMEOUT = 30.0
FIRST_POLL, SLOWEST_POLL = 0.02, 1.0


def discover(
    url: str,
    *,
    bearer: str | None = None,
    api_key: str | None = None,
    headers: Mapping[str, str] | None = None,
    version: str | None = None,
    binding: str | None = None,
    timeout: float = QUICK_TIMEOUT,
    on_request: Watcher | None = None,
) -> "RemoteAgent":
    """Reads the card at `url`, and picks a version and a binding unless they are given."""
    if version and (version := major_minor(version)) not in DIALECTS:
        raise InvalidCall(f"The version must be one of {', '.join(DIALECTS)}.")
    if binding not in (None, JSONRPC, REST):
        raise InvalidCall(f"The binding must be {JSONRPC} or {REST}.")
    base, card_urls = cards.locate(url)

    def connect(key_header: str | None = None) -> Http:
        token = {"Authorization": f"Bearer {bearer.strip()}"} if bearer else {}
        key = {key_header or "X-API-Key": api_key} if api_key else {}
        return Http(base, {**token, **key, **(headers or {})}, on_request)

    card = cards.fetch(connect(), card_urls, Deadline(timeout))
    ways = [way for way in cards.interfaces(card, base, version) if binding in (None, way.binding)]
    return RemoteAgent(base, card, ways, connect(cards.api_key_header(card)))


class RemoteAgent:
    """Made by `discover`. Each `timeout` is one deadline for the whole call, in seconds."""

    def __init__(self, url: str, card: Json, interfaces: list[Interface], http: Http) -> None:
        self.url = url
        self.card = card
        self.name = str(card["name"])
        self.skills = cards.skills(card)
        self._interfaces = interfaces
        self._http = http

    def __repr__(self) -> str:
        return f"<RemoteAgent {self.name!r} at {self.url}>"

    @property
    def examples(self) -> list[str]:
        """What the card suggests sending to its first skill, which is the default one."""
        return self.skills[0].examples if self.skills else []

    def send(
        self, text: str | None = None, *, wait: bool = True, timeout: float = TIMEOUT, **more: Any
    ) -> Task:
        """Sends a message, and waits until its task ends or asks for something.

        Also takes data, files, skill, metadata, task, context_id, webhook and webhook_token.
        """
        deadline, params = Deadline(timeout), send_params(text, wait, **more)
        tracker = Tracker(params.message.task_id)
        for _ in self._follow(self._events(Operation.SEND, params, deadline), deadline, tracker):
            if not wait:
                break
        return tracker.task()

    def stream(
        self, text: str | None = None, *, timeout: float = TIMEOUT, **more: Any
    ) -> Iterator[Update]:
        """Like `send`, but yields updates as they come. Polls an agent that cannot stream."""
        deadline, params = Deadline(timeout), send_params(text, **more)
        operation = Operation.STREAM if self._streams else Operation.SEND
        events = self._events(operation, params, deadline)
        if params.message.task_id and self._streams:
            events = _after_the_question(events)
        return self._follow(events, deadline, Tracker(params.message.task_id))

    def subscribe(self, task: Task | str, *, timeout: float = TIMEOUT) -> Iterator[Update]:
        """Yields a task as it stands, and then its updates until it ends or asks for something."""
        deadline, params = Deadline(timeout), task_params(task)

        def events() -> Iterator[Event]:
            # A task that has just ended refuses a subscriber. A poll then tells how it ended.
            with suppress(RemoteError):
                if self._streams:
                    yield from self._events(Operation.SUBSCRIBE, params, deadline)

        return self._follow(events(), deadline, Tracker(params.id))

    def poll(self, task: Task | str, *, timeout: float = TIMEOUT) -> Iterator[Update]:
        """Like `subscribe`, but holds no connection open."""
        return self._follow([], Deadline(timeout), Tracker(task_params(task).id))

    def get(self, task: Task | str, *, timeout: float = QUICK_TIMEOUT) -> Task:
        event = self._ask(Operation.GET, task_params(task), Deadline(timeout))
        return Tracker().add(event).task

    def cancel(self, task: Task | str, *, timeout: float = QUICK_TIMEOUT) -> Task:
        event = self._ask(Operation.CANCEL, task_params(task), Deadline(timeout))
        return Tracker().add(event).task

    def list(
        self,
        *,
        context_id: str | None = None,
        state: str | None = None,
        limit: int = 50,
        timeout: float = QUICK_TIMEOUT,
    ) -> builtins.list[Task]:
        """The caller's newest tasks. Only A2A 1.0 can list them."""
        deadline, tasks = Deadline(timeout), builtins.list[Task]()
        params = checked(
            ListParams,
            context_id=context_id,
            status=state and f"TASK_STATE_{state.upper().replace('-', '_')}",
            page_size=min(limit, 100),
            include_artifacts=True,
        )
        while len(tasks) < limit:
            interface, pages = self._open(Operation.LIST, params, deadline)
            page = next(pages)
            if not isinstance(page, dict) or not isinstance(page.get("tasks", []), builtins.list):
                raise RemoteError("The reply is not a page of tasks.")
            tasks += [Tracker().add(interface.read(each)).task for each in page.get("tasks", [])]
            params.page_token = page.get("nextPageToken")
            if not params.page_token:
                break
        return tasks[:limit]

    @property
    def _streams(self) -> bool:
        usable = self._interfaces and not self._interfaces[0].is_python_a2a
        return bool(usable) and cards.has_capability(self.card, "streaming")

    def _open(
        self, operation: Operation, params: Model, deadline: Deadline
    ) -> tuple[Interface, Iterator[Any]]:
        """Calls the first interface that knows the call. Any other error is never retried."""
        refusals = []
        for interface in self._interfaces:
            results = interface.call(self._http, operation, params, deadline)
            try:
                first = next(results, None)
            except RemoteError as error:
                if not error.is_unknown_call:
                    raise
                refusals.append(error)
                continue
            self._interfaces = sorted(self._interfaces, key=lambda each: each is not interface)
            return interface, chain([first], results)
        if refusals:
            raise next((error for error in refusals if error.code), refusals[0])
        raise RemoteError(
            f"The card of {self.name} lists no interface that fits. This client speaks JSONRPC in "
            f"A2A {', '.join(DIALECTS)}, and HTTP+JSON in 1.0."
        )

    def _events(self, operation: Operation, params: Model, deadline: Deadline) -> Iterator[Event]:
        interface, results = self._open(operation, params, deadline)
        yield from map(interface.read, results)

    def _ask(self, operation: Operation, params: Model, deadline: Deadline) -> Event:
        return next(self._events(operation, params, deadline))

    def _whole(self, event: Event, deadline: Deadline) -> Event:
        """Some streams end with no word of the answer, which is then only in the stored task."""
        match event:
            case model.StatusUpdate(status=model.Status(state=State.COMPLETED, message=None)):
                with suppress(RemoteError):
                    return self._ask(Operation.GET, task_params(event.task_id), deadline)
        return event

    def _follow(
        self, events: Iterable[Event], deadline: Deadline, tracker: Tracker
    ) -> Iterator[Update]:
        """Reads the events and, if they run out before the task rests, polls."""
        try:
            for event in _until_broken(events):
                yield tracker.add(event if tracker.has_artifacts else self._whole(event, deadline))
                if tracker.state in RESTING:
                    return
            pause, before = FIRST_POLL, None
            while tracker.state not in RESTING:
                params = task_params(tracker.task_id or "")
                if (event := self._ask(Operation.GET, params, deadline)) != before:
                    yield tracker.add(before := event)
                if tracker.state not in RESTING:
                    time.sleep(min(pause, deadline.left()))
                    pause = min(pause * 1.3, SLOWEST_POLL)
        except CallError as error:
            error.task_id = tracker.task_id or error.task_id
            raise


def _after_the_question(events: Iterator[Event]) -> Iterator[Event]:
    """The stream of an answer may open with the task as it was, still waiting for that answer."""
    for position, event in enumerate(events):
        if position == 0 and isinstance(event, model.Task) and event.status.state in model.WAITING:
            event.status = model.Status(state=State.WORKING)
        yield event


def _until_broken(events: Iterable[Event]) -> Iterator[Event]:
    """A stream that breaks off is no loss, once the task is known to be under way."""
    started = False
    try:
        for event in events:
            started = True
            yield event
    except (Unreachable, RemoteError) as error:
        if not started or getattr(error, "code", None):
            raise
