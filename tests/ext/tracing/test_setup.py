"""When tracing is on, where its spans go, and that it never costs the agent a call or its start."""

import signal
import subprocess
import sys

import pytest

from ext.tracing.callers import AGENT, TURN, TracedCaller
from ext.tracing.collector import PRIVATE
from support.gunicorn import Gunicorn
from support.servers import clean_environment, eventually, slow
from support.wire import text

ONLY_AT_STOP = {"OTEL_BSP_SCHEDULE_DELAY": 600_000}
CONSOLE = {"OTEL_TRACES_EXPORTER": "console"}
TWO_AGENTS_IN_A_HOST_APP = """
import os, sys
from flask import Flask
from flask_a2a import A2A
import flask_a2a.client, flask_a2a.llm

app = Flask("host")
for name in ("One", "Two"):
    agent = A2A(name)
    agent.skill(id="echo")(lambda turn: turn.text)
    agent.init_app(app, f"/{name}")

def send():
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hi"}]}
    reply = app.test_client().post("/Two/message:send", json={"message": message})
    assert reply.json["task"]["status"]["state"] == "TASK_STATE_COMPLETED"
"""
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

kept, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(kept))
trace.set_tracer_provider(provider)
"""


def run_host_app(before="", after="send(); agent.close()", **environment):
    script = "\n".join([before, TWO_AGENTS_IN_A_HOST_APP, after])
    ran = subprocess.run(
        [sys.executable, "-c", script],
        env=clean_environment(**environment),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return ran


@pytest.mark.parametrize(
    "settings",
    [
        {"OTEL_SERVICE_NAME": "shop", "OTEL_EXPORTER_OTLP_ENDPOINT": ""},
        *slow(CONSOLE | {"OTEL_SDK_DISABLED": "True"}, {"OTEL_TRACES_EXPORTER": "none"}),
    ],
)
def test_when_it_is_off_no_opentelemetry_module_is_loaded(collector, settings):
    ran = run_host_app(after="send(); print(*sys.modules)", **collector.settings | settings)
    assert "flask_a2a.llm" in ran.stdout and "opentelemetry" not in ran.stdout + ran.stderr


def test_the_console_exporter_prints_our_spans_alone_when_python_exits():
    after = """
send()
from opentelemetry import trace
trace.get_tracer("other").start_span("a prompt").end()
"""
    printed = run_host_app(after=after, **CONSOLE, **ONLY_AT_STOP).stdout
    assert '"name": "SendMessage"' in printed and "a prompt" not in printed


@pytest.mark.external
def test_a_host_apps_env_file_turns_it_on_and_gives_it_nothing_else(collector, tmp_path):
    lines = [f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={collector.url}/v1/traces", "OTHER=1", "odd line"]
    (tmp_path / ".env").write_text("\r\n".join([*lines, "OTEL_SERVICE_NAME=file"]), "utf-8-sig")
    run_host_app(
        after="send(); agent.close(); assert 'OTHER' not in os.environ", OTEL_SERVICE_NAME="shop"
    )
    eventually(lambda: len(collector.spans) == 2)
    assert {span.attributes["service.name"] for span in collector.spans} == {"shop"}


@pytest.mark.parametrize("settings", [{}, *slow(CONSOLE)])
def test_the_host_apps_provider_and_its_current_span_are_used(settings):
    after = """
with trace.get_tracer("host").start_as_current_span("request"):
    send()
agent.close()
spans = kept.get_finished_spans()
names = {span.context.span_id: span.name for span in spans}
print(sorted(f"{names[span.parent.span_id]} > {span.name}" for span in spans if span.parent))
"""
    printed = run_host_app(OWN_PROVIDER, after, **settings).stdout
    assert printed == "['SendMessage > invoke_agent Two', 'request > SendMessage']\n"


UNMET = {
    "no extra": ("opentelemetry", {}, "flask-a2a[otel]"),
    "no SDK": ("opentelemetry.sdk", {}, "flask-a2a[otel]"),  # The mcp extra brings the API alone.
    "exporter": ("", {"OTEL_TRACES_EXPORTER": "abacus"}, "'abacus' is not installed"),
    "protocol": ("", {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf"),
    "queue": ("", {"OTEL_BSP_MAX_QUEUE_SIZE": "-1"}, "max_queue_size"),
}


@pytest.mark.parametrize("case", ["no extra", *slow("no SDK", "exporter", "protocol", "queue")])
def test_settings_that_cannot_be_met_give_one_warning(collector, case):
    absent, settings, cause = UNMET[case]
    before = f"import sys; sys.modules[{absent!r}] = None" if absent else ""
    [warning] = run_host_app(before, **collector.settings, **settings).stderr.splitlines()
    assert warning.startswith("No traces are exported.") and cause in warning


@pytest.mark.external
@pytest.mark.parametrize("flags", ["--workers 1", "--workers 2", "--gevent"])
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_serve_exports_what_is_left_as_it_stops(serve, collector, flags, stop):
    server = serve(AGENT, *flags.split(), **collector.settings | ONLY_AT_STOP)
    caller = TracedCaller(server.url)
    caller.send(PRIVATE, skill="asks_later", metadata={"url": server.url})
    assert collector.spans == []
    server.signal_group(stop)
    assert collector.paths(caller, 4)[-1] == f"SendMessage > {TURN} > SendStreamingMessage > {TURN}"


@pytest.mark.external
@pytest.mark.parametrize("kind", ["gthread", "gevent", "sync"])
def test_workers_that_are_forked_from_a_loaded_app_export(collector, tmp_path, kind):
    flags = ["--preload", "-w", "2", "-k", kind, "--pythonpath", AGENT.parent, "traced_agent:app"]
    with Gunicorn(tmp_path, *flags, **collector.settings) as server:
        server.wait_until_answering()
        callers = [TracedCaller(server.url) for _ in range(10)]
        for caller in callers:
            caller.send(PRIVATE)
        for caller in callers:
            assert collector.paths(caller, 2) == ["SendMessage", f"SendMessage > {TURN}"]
    assert len({span.id for span in collector.spans}) == 20


@pytest.mark.external
@pytest.mark.parametrize("fault", ["hangs", "is absent"])
def test_a_collector_that_is_down_holds_up_neither_a_call_nor_the_stop(
    serve, collector, closed_port, fault
):
    collector.answering.clear()
    url = collector.url if fault == "hangs" else f"http://127.0.0.1:{closed_port}"
    # Whatever waited for an export would outlast this test's patience.
    patient = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_TIMEOUT": 600}
    server = serve(AGENT, A2A_GRACE_SECONDS=600, **collector.settings | patient)
    caller = TracedCaller(server.url)
    caller.send(PRIVATE)
    eventually(lambda: collector.bodies or fault != "hangs")
    assert [text(caller.send(PRIVATE)) for _ in range(20)] == [PRIVATE] * 20
    server.process.terminate()
    assert server.process.wait(60) == 0
