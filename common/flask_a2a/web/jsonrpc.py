"""JSON-RPC in every version. The envelope is the core's, and a dialect translates its content."""

from typing import Any

from flask import Response

from ..core import rpc
from ..core.errors import ProtocolError
from ..core.wire import Json
from .http import asked_version, read_body, single_event, stream_reply
from .methods import STREAMING
from .mount import Mount, result_as_json

PATHS = ("/", "/tasks")


def install(mount: Mount) -> None:
    for path in PATHS:
        mount.routes.add("POST", path, answer, write_refusal=rpc.refusal)


def answer(mount: Mount) -> Response:
    return answer_body(mount, read_body(mount.settings, rpc.EXAMPLE))


def answer_body(mount: Mount, body: Any) -> Response:
    name, params = rpc.read_envelope(body)
    dialect = mount.dialects.choose(name, asked_version())
    call = mount.read_call(dialect, method := dialect.method_names[name], params)
    # Two older versions share some method names, so the params may say which one is meant.
    for other in mount.dialects.served.values():
        if other is not dialect and name in other.method_names and other.claims(mount.tasks, call):
            dialect, call.version = other, other.version
    envelope, known_as = rpc.new_envelope(), params.get("id", "")

    def failure(error: ProtocolError) -> Json:
        return envelope | {"error": error.to_wire()}

    try:
        result = mount.perform(call)
    except ProtocolError as error:
        if method in dialect.refused_in_a_stream and rpc.refusal(error).status_code == 200:
            return single_event(failure(error))
        raise
    if method not in STREAMING:
        written = dialect.write_result(method, result_as_json(method, result), known_as)
        return rpc.json_reply(envelope | {"result": written})
    write = dialect.stream_writer(method, known_as)
    return stream_reply(
        result, lambda event: [envelope | {"result": each} for each in write(event)], failure
    )


def write_request(name: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": name, "params": params}
