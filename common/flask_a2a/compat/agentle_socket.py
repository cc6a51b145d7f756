"""Agentle's WebSocket: each change of status of the caller's tasks, from when it connects."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta, timezone
from typing import Any

from flask import Response, request

from ..core.errors import Fault, ProtocolError
from ..core.model import StatusUpdate
from ..core.wire import timestamp, write_json
from ..durable import queries
from ..durable.store import Store, TaskRow
from ..web.middleware import take_stream_slot
from ..web.mount import Mount
from ..web.strangers import current_user
from .agentle import write_status

POLL_SECONDS = 0.1
TRY_AGAIN_LATER = 1013
# A status is stamped before it is committed, so one may appear with a time slightly in the past.
COMMIT_LAG = timedelta(seconds=5)
NOT_ON_WAITRESS = (
    "This agent runs on waitress, as `flask-a2a serve` does on Windows, and that has no "
    "WebSocket. Subscribe to a task instead, or run the agent's file with python."
)


def install(mount: Mount) -> None:
    mount.routes.add("GET", "/api/v1/notifications", send_status_changes, websocket=True)


def send_status_changes(mount: Mount) -> Response:
    from simple_websocket import ConnectionClosed, Server  # On first use, to keep start-up quick.
    from wsproto.utilities import RemoteProtocolError

    mount.dialects.require("0.1")
    user = current_user()
    if request.environ.get("SERVER_SOFTWARE") == "waitress":
        raise ProtocolError(Fault.UNSUPPORTED_OPERATION, NOT_ON_WAITRESS)
    # Before the handshake, since a caller may send a task the moment that it is done.
    arrived_at = timestamp()
    try:
        socket = Server(request.environ, ping_interval=25, max_message_size=4096)
    except RemoteProtocolError:
        problem = "This is not a whole WebSocket handshake. Connect with a WebSocket client."
        raise ProtocolError(Fault.INVALID_REQUEST, problem) from None
    with suppress(ConnectionClosed, OSError):
        try:
            _send_until_stopped(mount, socket, user, arrived_at)
            socket.close()
        except ProtocolError as error:
            socket.close(TRY_AGAIN_LATER, str(error))
    return NoMoreHttp() if socket.mode == "gunicorn" else Response()


class NoMoreHttp(Response):
    """gunicorn drops the connection on this exception, and writes no HTTP into the WebSocket."""

    def __call__(self, *_: Any, **__: Any) -> Any:
        raise StopIteration


def _send_until_stopped(mount: Mount, socket: Any, user: str, since: str) -> None:
    store, runner = mount.tasks.store, mount.tasks.runner
    with ExitStack() as on_exit:
        on_exit.callback(take_stream_slot(mount))
        is_last_look = False
        for changes in _status_changes(store, user, since):
            for task, update in changes:
                status = write_status(task.alias or task.id, update.to_wire())
                socket.send(write_json(status).decode())
            if is_last_look:
                return
            is_last_look = runner.in_grace and not runner.running
            socket.receive(timeout=POLL_SECONDS)  # Waits, and raises once the caller has left.


def _status_changes(
    store: Store, owner: str, started: str
) -> Iterator[list[tuple[TaskRow, StatusUpdate]]]:
    """Each step gives the changes to any of the owner's tasks since the step before."""
    seen: dict[str, int] = {}
    while True:
        since = max(started, timestamp(datetime.now(timezone.utc) - COMMIT_LAG))
        recent = queries.newest(store, queries.Search(owner, changed_since=since))[::-1]
        seen = {task.id: seen.get(task.id, 0) for task in recent}
        changes = []
        for task in recent:
            events = store.log_of(task).read(seen[task.id]) if task.seq > seen[task.id] else []
            seen[task.id] += len(events)
            changes += [
                (task, event)
                for event in events
                if isinstance(event, StatusUpdate) and (event.status.timestamp or "") >= since
            ]
        yield changes
