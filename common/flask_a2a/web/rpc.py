"""JSON-RPC, for every A2A version at the same paths."""

from functools import partial

from flask import Blueprint, Response, request

from ..protocol import dialects, jsonrpc
from ..protocol.errors import ProtocolError
from ..protocol.operations import STREAMING, Operation, TaskParams
from . import python_a2a
from .bodies import event_stream, json_reply, read_json, single_event
from .calls import asked_version, dialect_for_task, perform
from .context import agent

routes = Blueprint("jsonrpc", __name__)


@routes.post("/")
@routes.post("/tasks")
@routes.post("/a2a")
@routes.post("/a2a/v1/tasks")
def call() -> Response:
    body = read_json()
    if python_a2a.is_bare_message(body):
        return python_a2a.answer_bare_message(body)
    request.environ["flask_a2a.call_id"] = call_id = jsonrpc.id_of(body)
    method, raw_params = jsonrpc.read_call(body)

    dialect = dialects.choose(method, asked_version(), agent.settings.versions)
    operation = dialect.methods[method]
    params = dialect.read_params(operation, raw_params)
    if isinstance(params, TaskParams) and method in dialects.DIALECTS["0.1"].methods:
        dialect = dialect_for_task(params.id, otherwise=dialect)
    known_as = raw_params.get("id", "")

    failure = partial(jsonrpc.failure, call_id)
    try:
        result = perform(dialect, operation, params)
    except ProtocolError as error:
        # Before 1.0, a subscriber reads even a refusal as an event.
        is_older_subscriber = operation is Operation.SUBSCRIBE and dialect.version != "1.0"
        if is_older_subscriber and error.fault.jsonrpc_http_status == 200:
            return single_event(failure(error))
        raise
    if operation not in STREAMING:
        return json_reply(
            jsonrpc.success(call_id, dialect.write_result(operation, result, known_as))
        )
    write = dialect.stream_writer(known_as)
    return event_stream(
        result, lambda event: [jsonrpc.success(call_id, each) for each in write(event)], failure
    )
