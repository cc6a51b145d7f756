"""What holds for any reply. The examples are seeded."""

import base64
import json

import pytest
from a2a import types
from google.protobuf.json_format import MessageToDict, ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st

from flask_a2a.client.interface import DIALECTS, Interface
from flask_a2a.core.model import Task
from flask_a2a.core.rpc import write_event
from support.properties import seeded
from support.servers import slow

words = st.text(max_size=4)
names = st.text("ab_", min_size=1, max_size=3)
# The protocol's own field names, which a careless reader would rename or drop in a user's data.
keys = st.sampled_from(["kind", "text", "value", "task_id", "parts", "state"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=3,
)
metadata = {"metadata": st.dictionaries(keys, values, min_size=1, max_size=2)}
extensions = {"extensions": st.lists(names, min_size=1, max_size=2)}
raw = st.binary(max_size=4).map(lambda content: base64.b64encode(content).decode())
contents = {"text": words, "data": values, "raw": raw, "url": words}
about_part = metadata | {"filename": names, "mediaType": st.just("image/png")}
parts = st.one_of(
    st.fixed_dictionaries({name: content}, optional=about_part)
    for name, content in contents.items()
)
states = st.sampled_from(types.TaskState.keys())


def objects(is_valid):
    """By kind. The SDK's types also accept what the spec does not: any field may be missing."""

    def having(required, **optional):
        if is_valid:
            return st.fixed_dictionaries(required, optional=optional)
        whole = st.fixed_dictionaries(required, optional=optional)
        return whole | st.fixed_dictionaries({}, optional=required | optional)

    def some(items):
        return st.lists(items, min_size=int(is_valid), max_size=2)

    its_parts = some(parts if is_valid else parts | st.just({}))
    roles = st.sampled_from(["ROLE_USER", "ROLE_AGENT"])
    message = having(
        {"messageId": names, "role": roles, "parts": its_parts},
        taskId=names,
        contextId=names,
        referenceTaskIds=some(names),
        **metadata | extensions,
    )
    artifact = having(
        {"artifactId": names, "parts": its_parts},
        name=names,
        description=names,
        **metadata | extensions,
    )
    status = having({"state": states}, message=message, timestamp=st.just("2026-01-02T03:04:05Z"))
    task = having(
        {"id": names, "contextId": names, "status": status},
        artifacts=some(artifact),
        history=some(message),
        **metadata,
    )
    flags = {"append": st.booleans(), "lastChunk": st.booleans()}
    return {
        "task": task,
        "message": message,
        "statusUpdate": having({"taskId": names, "status": status}),
        "artifactUpdate": having({"taskId": names, "artifact": artifact}, **flags),
    }


replies = st.one_of(st.fixed_dictionaries({kind: each}) for kind, each in objects(False).items())
PRINTING = [
    {
        "always_print_fields_with_no_presence": defaults,
        "preserving_proto_field_name": snake_case,
        "use_integers_for_enums": numbers,
    }
    for defaults in (False, True)
    for snake_case in (False, True)
    for numbers in (False, True)
]


def with_nulls(message, printed):
    """ProtoJSON also allows null for each field that is not set, unless null is a value there."""
    for field in message.DESCRIPTOR.fields:
        name = field.json_name
        if name not in printed and name != "data":
            printed[name] = None
        elif field.message_type and field.message_type.file is message.DESCRIPTOR.file:
            held = getattr(message, field.name)
            pairs = (
                zip(held, printed[name], strict=True)
                if field.is_repeated
                else [(held, printed[name])]
            )
            for pair in pairs:
                with_nulls(*pair)
    return printed


def gist(kind, body):
    """What a caller can see of an event, from its ordinary JSON."""

    def parts_of(holder):
        unset = [("filename", ""), ("mediaType", "")]
        held = (
            [each for each in part.items() if each not in unset] for part in holder.get("parts", [])
        )
        return [dict(each) for each in held if each]

    status = body.get("status", {})
    messages = [body] if kind == "message" else body.get("history", [])
    artifacts = (
        [body.get("artifact", {})] if kind == "artifactUpdate" else body.get("artifacts", [])
    )
    return {
        "kind": kind,
        "ids": [body.get(name) or None for name in ("id", "taskId", "contextId")],
        "state": status.get("state", "TASK_STATE_UNSPECIFIED"),
        "said": parts_of(status.get("message", {})),
        "messages": [(each.get("role") == "ROLE_USER", parts_of(each)) for each in messages],
        "artifacts": [parts_of(each) for each in artifacts],
        "flags": [body.get("append", False), body.get("lastChunk", False)],
        "metadata": body.get("metadata"),
    }


@pytest.mark.parametrize("examples", [30, *slow(150)])
def test_any_reply_that_the_official_sdk_accepts_is_read(examples):
    @settings(seeded, max_examples=examples)
    @given(reply=replies)
    def check(reply):
        proto, interface = ParseDict(reply, types.StreamResponse()), Interface("", DIALECTS["1.0"])
        [(kind, body)] = MessageToDict(proto).items()
        spellings = [MessageToDict(proto, **options) for options in PRINTING]
        for printed in [*spellings, with_nulls(proto, MessageToDict(proto))]:
            assert ParseDict(printed, types.StreamResponse()) == proto
            event = interface.read(printed)
            assert gist(*write_event(event).popitem()) == gist(kind, body)
            if kind == "task" and "id" in body:  # A get gives it with no wrapper.
                assert interface.read(printed["task"]) == event

    check()


@seeded
@given(sent=objects(True)["task"])
def test_a_task_survives_translation_to_0_3_and_back(sent):
    """Less the file name and media type of a text or data part, for which 0.3 has no place."""
    task, dialect = Task.model_validate(sent), DIALECTS["0.3"]
    written = json.loads(json.dumps(dialect.write_result("GetTask", task.to_wire())))
    for holder in [*(task.artifacts or []), *(task.history or []), task.status.message]:
        for part in holder.parts if holder else []:
            if not part.is_file:
                part.filename = part.media_type = None
    assert Interface("", dialect).read_strictly(written).model_dump_json() == task.model_dump_json()
