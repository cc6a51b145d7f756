"""PMOVES's paths: JSON-RPC, health, and a stream of all of a task's events."""

from flask import Response

from ..core import rpc
from ..core.log import Stream
from ..core.model import TERMINAL
from ..core.tasks import Call
from ..web import about, jsonrpc
from ..web.http import asked_version, stream_reply
from ..web.methods import SUBSCRIBE
from ..web.mount import Mount
from ..web.refusals import rest_error


def install(mount: Mount) -> None:
    mount.routes.add("POST", "/a2a/v1/tasks", jsonrpc.answer, write_refusal=rpc.refusal)
    mount.routes.add("GET", "/a2a/v1/tasks/<path:task_id>/stream", stream)
    mount.routes.add("GET", "/a2a/health", about.health, public=True)


def stream(mount: Mount, task_id: str) -> Response:
    """Every event from the task's start, whether or not it has finished."""

    def from_the_start(call: Call) -> Stream:
        return mount.tasks.require(call, task_id).follow(0, until=TERMINAL)

    served = mount.dialects.served
    usual = "0.3" if "0.3" in served else next(iter(served))
    dialect = mount.dialects.require(asked_version() or usual)
    call = mount.read_call(dialect, SUBSCRIBE, {"id": task_id})
    dialect = next((each for each in served.values() if each.claims(mount.tasks, call)), dialect)
    events = mount.perform(call, from_the_start)
    return stream_reply(events, dialect.stream_writer(SUBSCRIBE, task_id), rest_error)
