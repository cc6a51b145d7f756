"""Gets one call to an agent, by the first of its interfaces that knows that call."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from ..compat.older import fields
from ..core.errors import Fault
from ..core.model import Event, SendParams, TaskParams
from ..core.wire import Json, WireObject, new_id
from ..web import methods
from . import card as cards
from .deadline import Deadline
from .errors import CallError, RemoteError, UnreadableEvent
from .http import Http
from .interface import DIALECTS, Interface
from .params import checked
from .retrying import resend_if_lost, retry

Events = Iterator[Event | UnreadableEvent]


class Channel:
    def __init__(self, card: Json, interfaces: list[Interface], http: Http) -> None:
        self.card = card
        self.interfaces = interfaces  # The one that answered last is the first.
        self.http = http
        self.doubts_version = True  # Until a call is answered.
        self.id = new_id()  # The journal names it by this.

    @property
    def streams(self) -> bool:
        usable = self.interfaces and not self.interfaces[0].is_python_a2a
        return bool(usable) and cards.has_capability(self.card, "streaming")

    def call(
        self, operation: str, params: WireObject, deadline: Deadline
    ) -> tuple[Interface, Iterator[Any]]:
        """Gives the interface that answered, and its results. Tries again where that is safe."""
        once = partial(self.call_once, operation, params, deadline)
        if operation in (methods.GET, methods.LIST):
            return retry(once, deadline)
        if isinstance(params, SendParams) and cards.takes_a_key_for(self.card, params.message):
            key = {"Idempotency-Key": params.message.message_id}
            return resend_if_lost(partial(once, key), deadline)
        return once()

    def call_once(
        self,
        operation: str,
        params: WireObject,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[Interface, Iterator[Any]]:
        refusals = []
        for interface in self.interfaces:
            results = interface.call(self.http, operation, params, deadline, headers)
            try:
                first = next(results, None)
            except RemoteError as error:
                if not error.is_unknown_call:
                    if operation in methods.SENDING and self.doubts_version:
                        _suggest_older_version(interface, error)
                    raise
                refusals.append(error)
                continue
            self.interfaces = sorted(self.interfaces, key=lambda each: each is not interface)
            self.doubts_version = False
            return interface, chain([first], results)
        if refusals:
            raise next((error for error in refusals if error.code), refusals[0])
        raise RemoteError(
            f"The card of {self.card['name']} lists no interface that fits. This client speaks "
            f"JSONRPC in A2A {', '.join(DIALECTS)}, and HTTP+JSON in 1.0 and 0.3."
        )

    def read(self, interface: Interface, result: Any) -> Event:
        with self.http.credentials.hidden_in_errors():
            return interface.read(result)

    def events(self, operation: str, params: WireObject, deadline: Deadline) -> Events:
        """An event that cannot be read is given as its error, and raised only if all are so."""
        interface, results = self.call(operation, params, deadline)
        failure, has_read_any = RemoteError("The reply is empty."), False
        for result in results:
            if isinstance(result, dict) and not fields(result):
                continue
            try:
                yield self.read(interface, result)
                has_read_any = True
            except UnreadableEvent as error:
                failure = error
                yield error
        if not has_read_any:
            raise failure

    def call_about_task(self, operation: str, task_id: str, deadline: Deadline) -> Event:
        """A get or a cancel."""
        params = checked(TaskParams, id=task_id)
        try:
            interface, results = self.call(operation, params, deadline)
            return self.read(interface, next(results))
        except CallError as error:
            error.task_id = task_id
            raise


def _suggest_older_version(interface: Interface, error: RemoteError) -> None:
    """A server of 0.3 may choke on a method of 1.0, and not say that it has no such method."""
    is_vague = error.code in (None, Fault.INVALID_PARAMS.code) and not error.reason
    if interface.dialect.version == "1.0" and is_vague and not error.is_temporary:
        advice = 'If the server is older than its card says, try --a2a-version 0.3 (version="0.3").'
        error.reword(f"{error} {advice}")
