"""PMOVES's stream of a task's events. Its other paths are plain JSON-RPC, and health."""

from flask import Blueprint, Response

from ..protocol import dialects
from ..protocol.errors import ProtocolError
from ..protocol.operations import Operation, TaskParams
from .bodies import event_stream
from .calls import asked_version, dialect_for_task, hold_stream_slot
from .context import agent, current_user

routes = Blueprint("pmoves", __name__)


@routes.get("/a2a/v1/tasks/<path:task_id>/stream")
def stream(task_id: str) -> Response:
    served = agent.settings.versions
    dialect = dialects.require(asked_version() or ("0.3" if "0.3" in served else served[0]), served)
    params = dialect.validate(TaskParams, {"id": task_id}, Operation.SUBSCRIBE)
    write = dialect_for_task(task_id, otherwise=dialect).stream_writer(task_id)
    hold_stream_slot()
    return event_stream(agent.service.replay(current_user(), params), write, ProtocolError.to_rest)
