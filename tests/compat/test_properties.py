"""What holds for any message, and for any order of operations. The examples are seeded."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flask_a2a import Failed, InputRequired
from flask_a2a.client.interface import DIALECTS, Interface
from flask_a2a.core.model import Message, SendParams
from flask_a2a.core.wire import read_json, write_json
from support.properties import seeded
from support.replies import events_of, rpc, sending
from support.servers import eventually
from support.wire import METHODS, VERSIONS, state, text, unwrap

words = st.text(max_size=8)
# The protocol's own field names, which a careless translator would rename in a user's data.
keys = st.sampled_from(["kind", "type", "text", "value", "task_id", "sessionId"]) | words
scalars = st.none() | st.booleans() | st.integers() | words
numbers = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars | numbers, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=5
)
metadata = {"metadata": st.dictionaries(keys, values, min_size=1, max_size=2)}
about_file = metadata | {"filename": words, "mediaType": st.just("image/png")}
raw = st.binary(max_size=8).map(lambda content: base64.b64encode(content).decode())
parts = st.one_of(
    st.fixed_dictionaries({"text": words}, optional=metadata),
    st.fixed_dictionaries({"data": values}, optional=metadata),
    st.fixed_dictionaries({"raw": raw}, optional=about_file),
    st.fixed_dictionaries({"url": words}, optional=about_file),
)
ids, names = st.uuids().map(str), st.lists(words, max_size=2)
messages = st.fixed_dictionaries(
    {
        "messageId": ids,
        "role": st.sampled_from(["ROLE_USER", "ROLE_AGENT"]),
        "parts": st.lists(parts, min_size=1, max_size=4),
    },
    optional=metadata
    | {"taskId": ids, "contextId": ids, "extensions": names, "referenceTaskIds": names},
)


def exactly(message, version):
    """As text, so that 1, 1.0 and true differ. Less the fields that 0.1 has no place for."""
    kept = ("role", "parts", "metadata", "contextId") if version == "0.1" else message
    return json.dumps({name: message.get(name) for name in kept}, sort_keys=True)


def over_the_wire(value):
    return read_json(write_json(value))


@settings(seeded, max_examples=150)
@given(sent=messages)
def test_a_message_survives_translation_to_each_version_and_back(sent):
    for version in VERSIONS:  # Making up a message costs far more than translating it.
        dialect, message = DIALECTS[version], Message.model_validate(sent).to_wire()
        wanted = exactly(sent, version)
        request = over_the_wire(dialect.write_params("SendMessage", {"message": message}))
        received = dialect.validate(SendParams, "SendMessage", request).message
        assert exactly(received.to_wire(), version) == wanted, version

        written = over_the_wire(dialect.write_result("SendMessage", {"message": message}))
        reply = Interface("", dialect).read_strictly(written)
        holder = reply.artifacts[0] if version == "0.1" else reply
        assert exactly(sent | {"parts": holder.to_wire()["parts"]}, version) == wanted, version


FINAL = {"completed", "failed", "canceled"}
MAY_FOLLOW = {
    None: {"submitted"},
    "submitted": {"working", "canceled"},
    "working": {"working", "input-required", *FINAL},
    "input-required": {"submitted", "canceled"},
}
# A script is some chunks and progress (.), and then a question, a failure, a long wait or the end.
scripts = st.tuples(st.text("ab.", max_size=3), st.sampled_from("??!~$")).map("".join)
operations = st.tuples(
    st.sampled_from(["send", "send", "cancel", "subscribe", "get", "settle"]),
    st.sampled_from(["1.0", "0.3"]),
    scripts,
)


@pytest.fixture
def player(make_agent):
    app = make_agent()

    @app.skill
    def play(turn):
        for step in turn.text:
            match step:
                case ".":
                    turn.progress("busy")
                case "?":
                    raise InputRequired("And then?")
                case "!":
                    raise Failed("No.")
                case "~":
                    turn.sleep(60)
                case "a" | "b":
                    yield step

    return app.test_client()


@seeded
@given(first=scripts, steps=st.lists(operations, max_size=8))
def test_any_order_of_operations_leaves_a_legal_task_whose_streams_and_get_agree(
    player, first, steps
):
    def call(name, version="1.0", script=""):
        params = {"id": task_id}
        if name == "send":
            no_wait = {"returnImmediately": True, "blocking": False}
            params = sending(script, version, task=task_id, configuration=no_wait)
        return rpc(player, METHODS[name][VERSIONS.index(version)], params)

    def get():
        return call("get").json["result"]

    task_id = None
    task_id = call("send", script=first).json["result"]["task"]["id"]
    accepted, subscriptions, seen = [first], [], []
    for name, version, script in steps:
        if name == "settle":
            busy = () if "~" in accepted[-1] else ("submitted", "working")
            eventually(lambda busy=busy: state(get()) not in busy)
            continue
        reply = call(name, version, script)
        if reply.mimetype == "text/event-stream":
            subscriptions.append(reply)
        elif "error" in reply.json:
            assert reply.json["error"]["code"] == (-32002 if name == "cancel" else -32004)
        elif name == "send":
            accepted.append(script)
        else:
            seen.append(reply.json["result"])
    call("cancel")

    task = get()
    log = events_of(player.get(f"/a2a/v1/tasks/{task_id}/stream"))
    states = [found for event in log if (found := state(event))]
    for before, after in zip([None, *states], states, strict=False):
        assert after in MAY_FOLLOW[before], states
    assert state(task) in FINAL
    assert [text(each) for each in task["history"] if each["role"] == "ROLE_USER"] == accepted
    for earlier in seen:
        assert text(task).startswith(text(earlier))
        if state(earlier) in FINAL:
            assert (state(earlier), text(earlier)) == (state(task), text(task))
    streams = [log]
    for subscription in subscriptions:
        replies = events_of(subscription)
        if "error" not in replies[0]:
            streams.append([unwrap(each["result"]) for each in replies])
    for events in streams:
        assert (state(events[-1]), "".join(map(text, events))) == (state(task), text(task))
