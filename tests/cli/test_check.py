"""`flask-a2a check`."""

import json

import pytest

from support.scripted import Raw, error, sse, task


@pytest.mark.parametrize("name", ["echo", "math", "summarizer", "booking", "coordinator"])
def test_check_passes_our_agents(run, site, name):
    done = run("check", f"{site.url}/{name}", "-o", "json")
    assert [(each["answered"], each["faults"]) for each in json.loads(done.stdout)] == [
        (True, [])
    ] * 5
    assert done.returncode == 0
    assert "test message" in done.stderr


def test_check_explains_a_version_that_is_not_claimed_and_exits_0(run, lab_agent, listen):
    done = run("check", listen(lab_agent(versions="1.0")))
    assert "A2A 1.0 clients: can use it (claimed" in done.stdout
    assert 'A2A 0.3 clients: cannot use it\n  - The card lacks "url"' in done.stdout
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("replies", "card", "fault"),
    [
        ({}, {}, None),
        ({"SendStreamingMessage": task()}, {}, "It is not SSE"),
        ({"SendStreamingMessage": sse(task("WORKING"))}, {}, "ends before its task does"),
        ({"SendMessage": task()["task"]}, {}, "must be wrapped"),
        ({"SendMessage": Raw(status=None)}, {}, "correct the card's URL"),
        ({"GetTask": error(-32603, "Oops")}, {}, "must give error -32001"),
        ({"NoSuchMethod": Raw([b"<html>"], 500)}, {}, "must give error -32601"),
        ({}, {"version": None}, 'lacks "version"'),
        ({}, {"capabilities": ["streaming"]}, "must be an object"),
    ],
)
def test_check_exits_1_for_each_broken_claim(run, scripted, replies, card, fault):
    good = {"SendMessage": task(), "SendStreamingMessage": sse(task())}
    server = scripted(**good | {"GetTask": error(-32001, "Not found")} | replies)
    server.card |= card
    done = run("check", server.url, "-o", "json")
    faults = json.loads(done.stdout)[0]["faults"]
    assert [fault in each for each in faults] == ([True] if fault else [])
    assert done.returncode == bool(fault)
