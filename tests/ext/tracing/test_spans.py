"""What is traced. The collector also checks that no export holds the word in these messages."""

import pytest
import requests

from ext.tracing.callers import AGENT, TURN, TracedCaller
from ext.tracing.collector import PRIVATE, Collector
from support.deployments import deploy
from support.model_server import ModelServer, calls, counts, delta, events, refuses, says
from support.servers import Server, eventually
from support.wire import VERSIONS, Caller, Refused, state, text

SEND = f"SendMessage > {TURN}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    with (
        Collector() as collector,
        ModelServer() as model,
        Server(folder, AGENT, OPENAI_BASE_URL=model.url, **collector.settings) as server,
    ):
        server.collector, server.model = collector, model
        yield server
        assert "opentelemetry" not in server.log and "ended span" not in server.log


def with_all_above(*paths):
    steps = [path.split(" > ") for path in paths]
    return sorted({" > ".join(each[: at + 1]) for each in steps for at in range(len(each))})


@pytest.mark.parametrize("version", VERSIONS)
def test_a_call_and_its_turn_join_the_callers_trace(site, version):
    caller = TracedCaller(site.url, version, tracestate="shop=7")
    caller.send(PRIVATE, context="talk")
    call, turn = site.collector.trace(caller, 2)
    assert (call.name, call.parent) == ("SendMessage", caller.span)
    assert (turn.name, turn.parent, turn.tracestate) == (TURN, call.id, "shop=7")
    assert call.attributes["a2a.protocol.version"] == version
    assert call.attributes["a2a.task.id"] == turn.attributes["a2a.task.id"]
    wanted = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "Traced",
        "gen_ai.conversation.id": "talk",
        "a2a.skill.id": "repeat",
        "a2a.turn.outcome": "completed",
    }
    assert wanted.items() <= turn.attributes.items()
    assert (call.error, turn.error) == (None, None)


def test_a_rest_call_is_named_by_its_operation_and_its_route(site):
    caller = TracedCaller(site.url)
    task_id = Caller(site.url).send(PRIVATE)["id"]
    requests.get(f"{site.url}/tasks/{task_id}", headers=caller.headers, timeout=60)
    [call] = site.collector.trace(caller, 1)
    assert (call.name, call.attributes["http.route"]) == ("GetTask", "/tasks/<id>")


@pytest.mark.parametrize("headers", [{}, {"traceparent": PRIVATE, "tracestate": PRIVATE}])
def test_with_no_valid_traceparent_a_call_starts_a_trace(site, headers):
    task_id = Caller(site.url, headers=headers).send(PRIVATE)["id"]

    def spans():
        return [each for each in site.collector.spans if task_id in each.attributes.values()]

    eventually(lambda: len(spans()) == 2)
    call, turn = sorted(spans(), key=lambda span: span.started)
    assert (call.parent, turn.parent) == ("", call.id)


def test_a_trace_that_the_caller_does_not_sample_is_not_exported(site):
    unsampled, sampled = TracedCaller(site.url, flags="00"), TracedCaller(site.url)
    for caller in (unsampled, sampled):
        caller.send(PRIVATE, skill="asks", metadata={"url": site.url})
    site.collector.trace(sampled, 4)
    assert site.collector.trace(unsampled, 0) == []


def test_a_streams_span_lasts_as_long_as_the_stream(site, tmp_path):
    caller, gate = TracedCaller(site.url), tmp_path / "gate"
    stream = caller.stream(PRIVATE, skill="gated", metadata={"gate": str(gate)})
    task_id = next(stream)["id"]
    caller.get(task_id)
    [get] = site.collector.trace(caller, 1)
    gate.touch()
    assert state(list(stream)[-1]) == "completed"
    call = site.collector.trace(caller, 3)[0]
    assert (call.name, call.attributes["a2a.task.id"]) == ("SendStreamingMessage", task_id)
    assert call.ended > get.ended


@pytest.mark.external
def test_a_hang_up_and_a_cancel_end_their_spans_and_are_no_errors(site):
    caller = TracedCaller(site.url)
    stream = caller.stream(PRIVATE, skill="gated", metadata={"gate": "never"})
    task_id = next(stream)["id"]
    stream.close()
    [call] = site.collector.trace(caller, 1)
    Caller(site.url).cancel(task_id)
    turn = site.collector.trace(caller, 2)[1]
    assert (call.error, turn.error, turn.attributes["a2a.turn.outcome"]) == (None, None, "stopped")


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("method", "name"), [("get", "GetTask"), ("subscribe", "SubscribeToTask")])
def test_a_refusal_is_marked_with_its_kind_alone(site, version, method, name):
    caller = TracedCaller(site.url, version)
    with pytest.raises(Refused):
        list(caller.events(method, {"id": PRIVATE}))
    [call] = site.collector.trace(caller, 1)
    assert (call.name, call.error) == (name, "TASK_NOT_FOUND")


@pytest.mark.parametrize(
    ("method", "headers", "kind"),
    [
        (PRIVATE, {}, "METHOD_NOT_FOUND"),
        ("send", {}, "INVALID_PARAMS"),
        ("send", {"Origin": "http://elsewhere.example"}, "PERMISSION_DENIED"),
    ],
)
def test_a_request_that_is_refused_unread_has_a_span_too(site, method, headers, kind):
    caller = TracedCaller(site.url, **headers)
    with pytest.raises(Refused):
        caller.call(method, {"message": PRIVATE})
    [call] = site.collector.trace(caller, 1)
    assert (call.name, call.error) == ("POST /", kind)


@pytest.mark.parametrize(
    ("skill", "word", "outcome", "error"),
    [
        ("ends", "ask", "input-required", None),
        ("ends", "reject", "rejected", None),
        ("ends", "fail", "failed", "Failed"),
        ("ends", "crash", "failed", "KeyError"),
        ("crashes_later", "", "failed", "KeyError"),
    ],
)
def test_a_turn_tells_how_it_ended(site, skill, word, outcome, error):
    caller = TracedCaller(site.url)
    caller.send(f"{word} {PRIVATE}", skill=skill)
    _, turn = site.collector.trace(caller, 2)
    assert (turn.attributes["a2a.turn.outcome"], turn.error) == (outcome, error)


def test_an_answer_is_traced_under_its_own_call(site):
    first, second = TracedCaller(site.url), TracedCaller(site.url)
    second.send(PRIVATE, task=first.send(f"ask {PRIVATE}", skill="ends")["id"])
    for caller in (first, second):
        assert site.collector.paths(caller, 2) == with_all_above(SEND)


@pytest.mark.parametrize("skill", ["asks", "asks_later"])
def test_an_ask_passes_the_trace_and_its_state_on(site, skill):
    caller = TracedCaller(site.url, tracestate="shop=7")
    assert text(caller.send(PRIVATE, skill=skill, metadata={"url": site.url})) == PRIVATE
    wanted = with_all_above(f"{SEND} > SendStreamingMessage > {TURN}")
    assert site.collector.paths(caller, 4) == wanted
    assert {span.tracestate for span in site.collector.trace(caller, 4)} == {"shop=7"}


def test_a_broadcast_passes_the_trace_on(site):
    caller = TracedCaller(site.url)
    assert text(caller.send(PRIVATE, skill="broadcasts", metadata={"url": site.url})) == PRIVATE
    assert site.collector.paths(caller, 4) == with_all_above(f"{SEND} > {SEND}")


def test_a_cancel_that_is_passed_on_stays_in_its_trace(site):
    task = Caller(site.url).send(PRIVATE, skill="passes_a_question_on", metadata={"url": site.url})
    caller = TracedCaller(site.url)
    caller.cancel(task["id"])
    assert site.collector.paths(caller, 2) == with_all_above("CancelTask > CancelTask")


def test_a_repeated_send_has_a_span_of_its_own_and_no_turn(site):
    first, again = [TracedCaller(site.url, **{"Idempotency-Key": "once"}) for _ in range(2)]
    task_id = first.send(PRIVATE)["id"]
    assert site.collector.paths(first, 2) == with_all_above(SEND)
    list(again.stream(PRIVATE))
    [call] = site.collector.trace(again, 1)
    assert (call.attributes["a2a.task.id"], call.error) == (task_id, None)


def chat(site, *replies):
    site.model.script(*replies)
    caller = TracedCaller(site.url)
    caller.send(PRIVATE, skill="chats", metadata={"url": site.url})
    return caller


def calling(name, argument="word"):
    return calls((name, {argument: PRIVATE}))


def test_each_model_call_and_each_tool_has_a_span_under_the_turn(site):
    usage = counts(12, 3)
    caller = chat(site, calling("shout"), events(delta(PRIVATE), delta(None, "stop"), usage))
    _, turn, first, tool, second = site.collector.trace(caller, 5)
    assert [(span.name, span.parent, span.error) for span in (first, tool, second)] == [
        (name, turn.id, None) for name in ("chat tiny", "execute_tool shout", "chat tiny")
    ]
    assert first.attributes["gen_ai.response.finish_reasons"] == ["tool_calls"]
    assert tool.attributes["gen_ai.tool.call.id"] == "call-0"
    wanted = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "tiny",
        "gen_ai.usage.input_tokens": 12,
        "gen_ai.usage.output_tokens": 3,
    }
    assert wanted.items() <= second.attributes.items()


@pytest.mark.parametrize(
    ("called", "name", "error"),
    [
        ("breaks", "breaks", "KeyError"),
        ("wonders", "wonders", None),
        (PRIVATE, "(unknown)", "Failed"),
    ],
)
def test_a_tool_that_fails_is_marked_and_one_that_asks_is_not(site, called, name, error):
    caller = chat(site, calling(called), says(PRIVATE))
    tool = site.collector.trace(caller, 5 if error else 4)[3]
    assert (tool.name, tool.error) == (f"execute_tool {name}", error)


def test_a_model_that_fails_is_marked(site):
    _, turn, model = site.collector.trace(chat(site, refuses(400, PRIVATE)), 3)
    assert (turn.error, model.error) == ("Failed", "Failed")


@pytest.mark.parametrize(
    ("tool", "argument", "method"),
    [("repeat", "text", "SendStreamingMessage"), ("relays", "word", "SendMessage")],
)
def test_an_agent_that_a_tool_calls_is_under_the_tool(site, tool, argument, method):
    caller = chat(site, calling(tool, argument), says(PRIVATE))
    assert f"{SEND} > execute_tool {tool} > {method} > {TURN}" in site.collector.paths(caller, 7)


@pytest.mark.external
def test_one_trace_holds_the_coordinators_call_and_both_of_its_teams(serve, collector):
    team = serve("math", "summarizer", **collector.settings)
    urls = f"{team.url}/math,{team.url}/summarizer"
    caller = TracedCaller(serve("coordinator", COORDINATOR_AGENTS=urls, **collector.settings).url)
    # It is long enough for a gist, so each teammate is asked once.
    notes = "We went to the trade fair in Lisbon. The fair was busy, and we met nine customers."
    assert "Total: 17" in text(caller.send(f"{notes}\nTaxi: $5\nA box of {PRIVATE}: $12"))
    asking = "SendMessage > invoke_agent Coordinator Agent > SendStreamingMessage"
    wanted = with_all_above(
        f"{asking} > invoke_agent Math Agent", f"{asking} > invoke_agent Summarizer Agent"
    )
    assert collector.paths(caller, 6) == sorted([*wanted, asking])


@pytest.mark.external
def test_a_queued_task_keeps_its_trace(serve, collector, tmp_path):
    url = serve(AGENT, A2A_MAX_CONCURRENT_TASKS=1, **collector.settings).url
    first, second = TracedCaller(url), TracedCaller(url)
    first.start(PRIVATE, skill="gated", metadata={"gate": "gate"})
    assert state(Caller(url).get(second.start(PRIVATE))) == "submitted"
    (tmp_path / "gate").touch()
    for caller in (first, second):
        assert collector.paths(caller, 2) == with_all_above(SEND)


@pytest.mark.external
def test_a_trace_goes_through_a_celery_worker_which_exports_as_it_stops(collector, tmp_path):
    with deploy("celery", tmp_path, 0, 0, AGENT, **collector.settings) as lab:
        url = lab.add_server().url
        lab.environment |= {"OTEL_SERVICE_NAME": "worker", "OTEL_BSP_SCHEDULE_DELAY": 600_000}
        worker, caller = lab.add_worker(), TracedCaller(url)
        assert text(caller.send(PRIVATE, skill="asks", metadata={"url": url})) == PRIVATE
        worker.process.terminate()
        wanted = with_all_above(f"{SEND} > SendStreamingMessage > {TURN}")
        assert collector.paths(caller, 4) == wanted
    in_worker = [span for span in collector.spans if span.attributes["service.name"] == "worker"]
    assert [span.name for span in in_worker] == [TURN, TURN]
