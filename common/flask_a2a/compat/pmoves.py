"""PMOVES's paths: JSON-RPC, health, and a stream of all of a task's events."""

from flask import Response

from .. import about, rpc
from ..errors import ProtocolError
from ..guard import current_user
from ..http import asked_version, event_stream
from ..mount import Mount
from ..operations import Call, open_stream
from ..params import Operation, TaskParams


def init_app(mount: Mount) -> None:
    mount.routes.add("POST", "/a2a/v1/tasks", rpc.answer, write_refusal=rpc.write_refusal)
    mount.routes.add("GET", "/a2a/v1/tasks/<path:task_id>/stream", stream)
    mount.routes.add("GET", "/a2a/health", about.health, public=True)


def stream(mount: Mount, task_id: str) -> Response:
    """Every event from the task's start, whether or not it has finished."""
    served = mount.dialects.served
    usual = "0.3" if "0.3" in served else next(iter(served))
    dialect = mount.dialects.require(asked_version() or usual)
    params = dialect.validate(TaskParams, {"id": task_id}, Operation.SUBSCRIBE)
    call = Call(mount, current_user(), dialect, Operation.SUBSCRIBE, params)
    dialect = next((each for each in served.values() if each.claims(call)), dialect)
    task = call.tasks.store.require(call.user, task_id)
    events = open_stream(mount, call.tasks.events_after(task, 0))
    return event_stream(events, dialect.stream_writer(task_id), ProtocolError.to_rest)
