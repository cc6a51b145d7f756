"""A skill sees the accepted output modes, the extensions in use, and the tasks referred to."""

import threading

import pytest

from flask_a2a import InputRequired
from support.replies import rpc, sending
from support.servers import eventually
from support.wire import state, unwrap

CITING, OTHER = "https://example.org/citations/v1", "https://example.org/other/v1"


@pytest.fixture
def looking(make_agent):
    app = make_agent(max_concurrent_tasks=1, extensions=[{"uri": CITING}, {"uri": OTHER}])
    seen, gate = [], threading.Event()

    @app.skill
    def look(turn):
        seen.append((turn.accepted_output_modes, turn.extensions, turn.reference_task_ids))
        if turn.text == "ask":
            raise InputRequired("What?")
        return str(turn.text != "wait" or gate.wait(30))

    return app.test_client(), seen, gate


def asking(words, version="1.0", **options):
    params = sending(words, version, configuration={"acceptedOutputModes": ["image/*"], **options})
    params["message"]["referenceTaskIds"] = ["earlier"]
    return params


ASKED = ["image/*"], [CITING], ["earlier"]
HEADERS = {"A2A-Extensions": f"{CITING}, https://example.org/not-offered"}


@pytest.mark.parametrize(("method", "version"), [("SendMessage", "1.0"), ("message/send", "0.3")])
def test_each_turn_sees_what_its_own_call_asked(looking, method, version):
    client, seen, _ = looking
    task = unwrap(rpc(client, method, asking("ask", version), headers=HEADERS).json["result"])
    rpc(client, method, sending("an answer", version, task=task["id"]))
    assert seen == [ASKED, ([], [], [])]


def test_a_queued_task_sees_it_too(looking):
    client, seen, gate = looking
    rpc(client, "SendMessage", sending("wait", configuration={"returnImmediately": True}))
    reply = rpc(client, "SendMessage", asking("hi", returnImmediately=True), headers=HEADERS)
    assert state(client.get(f"/tasks/{reply.json['result']['task']['id']}").json) == "submitted"
    gate.set()
    eventually(lambda: len(seen) == 2)
    assert seen[1] == ASKED
