"""The gRPC bridge starts and stops with `serve`, in each way of serving."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import grpc
import pytest
from a2a.types import a2a_pb2 as types

from support.grpc import GRPC, address_of, at_the_gate, interfaces, refused, sending, stub_of, text
from support.pages import example
from support.servers import COMMAND, LAB, ROOT, Process, eventually, program

pytestmark = pytest.mark.external
WAYS = pytest.mark.parametrize("way", [[], ["--workers", "2"], ["--gevent"]], ids=str)
LATE_IN_THE_SECOND_WORKER = """
import time
from pathlib import Path
from lab_agent import app

if Path("first").exists():
    Path("loading").touch()
    while not Path("loaded").exists():
        time.sleep(0.02)
Path("first").touch()
"""
KEEPS_EVERY_PORT_THAT_WAS_TRIED = """
import os, socket

def create_server(*arguments, create=socket.create_server, **options):
    listener = create(*arguments, **options)
    os.dup(listener.fileno())
    return listener

socket.create_server = create_server
"""


def children(server):
    """The command of each process that `serve` has started, by its id."""
    return {
        pid: command
        for pid, (parent, command) in processes().items()
        if parent == server.process.pid
    }


def processes():
    command = [program("ps"), "-Aww", "-o", "pid=,ppid=,stat=,args="]
    rows = [
        line.split(None, 3) for line in subprocess.check_output(command, text=True).splitlines()
    ]
    return {int(pid): (int(parent), args) for pid, parent, stat, args in rows if stat[0] != "Z"}


def bridge_of(server):
    [pid] = [pid for pid, command in children(server).items() if ".ext.grpc" in command]
    return pid


def works(call):
    with suppress(grpc.RpcError):
        return call()


def is_unavailable(stub):
    """grpcio may never answer a call that comes just as it stops, so this one has a deadline."""
    try:
        stub.SendMessage(sending(), timeout=2)
    except grpc.RpcError as error:
        return error.code() is grpc.StatusCode.UNAVAILABLE
    return False


def refusal(tmp_path, *arguments, **environment):
    with Process(tmp_path, [*COMMAND, "serve", LAB, "--port", 0, *arguments], **environment) as ran:
        assert ran.process.wait() == 1
        assert "Traceback" not in ran.log
        return ran.log


@WAYS
def test_sigterm_refuses_new_calls_and_lets_a_stream_finish(serve, tmp_path, way):
    server = serve(LAB, *GRPC, *way, A2A_GRACE_SECONDS=120)
    stub, bridge = stub_of(server), bridge_of(server)
    stream = at_the_gate(stub)
    server.process.terminate()
    eventually(lambda: is_unavailable(stub))
    (tmp_path / "gate").touch()
    rest = list(stream)
    assert (text(*rest), rest[-1].status_update.status.state) == ("B", types.TASK_STATE_COMPLETED)
    assert server.process.wait(60) == 0
    assert bridge not in processes()
    assert "ERROR" not in server.log


def test_a_worker_that_loads_after_the_bridge_has_stopped_does_not_spoil_the_stop(serve, tmp_path):
    (tmp_path / "late.py").write_text(LATE_IN_THE_SECOND_WORKER)
    server = serve("late.py", *GRPC, "--workers", "2", PYTHONPATH=LAB.parent, A2A_GRACE_SECONDS=120)
    bridge = bridge_of(server)
    server.wait_until((tmp_path / "loading").exists)
    server.process.terminate()
    eventually(lambda: bridge not in processes(), 60)
    (tmp_path / "loaded").touch()
    assert server.process.wait(60) == 0
    assert "error" not in server.log.lower()


def test_a_stream_that_outlasts_the_grace_hears_that_its_task_failed(serve):
    server = serve(LAB, *GRPC, A2A_GRACE_SECONDS=0.5)
    stream = at_the_gate(stub_of(server))
    server.process.terminate()
    assert list(stream)[-1].status_update.status.state == types.TASK_STATE_FAILED
    assert server.process.wait(60) == 0


@WAYS
def test_ctrl_c_ends_the_calls_and_the_bridge(serve, way):
    server = serve(LAB, *GRPC, *way)
    stream, bridge = at_the_gate(stub_of(server)), bridge_of(server)
    server.signal_group(signal.SIGINT)
    assert server.process.wait(60) == 0
    assert "B" not in text(*works(lambda: list(stream)) or [])
    assert bridge not in processes()
    assert "Traceback" not in server.log


def test_the_bridge_does_not_outlive_a_killed_serve(serve):
    server = serve(LAB, *GRPC)
    assert text(stub_of(server).SendMessage(sending())) == "hi"
    started = children(server)
    server.stop()
    eventually(lambda: not started.keys() & processes().keys(), 60)


def test_serve_ends_with_an_error_if_the_bridge_dies(serve):
    server = serve(LAB, *GRPC)
    os.kill(bridge_of(server), signal.SIGKILL)
    assert server.process.wait(60) == 1
    assert "The gRPC bridge has ended" in server.log


def test_a_workers_crash_has_a_status_that_no_client_retries(serve):
    server = serve(LAB, *GRPC)
    stub = stub_of(server)
    stream = at_the_gate(stub)
    [worker] = children(server).keys() - {bridge_of(server)}
    os.kill(worker, signal.SIGKILL)
    with refused("UNKNOWN", "OUTCOME_UNKNOWN"):
        list(stream)
    assert text(stub.SendMessage(sending())) == "hi"


def test_reload_reaches_grpc_callers(serve, tmp_path):
    agent = tmp_path / "mine.py"
    agent.write_text((ROOT / "agents" / "echo_agent.py").read_text())
    server = serve(agent, *GRPC, "--reload")
    stub = stub_of(server)
    assert text(stub.SendMessage(sending())) == "Echo: hi"
    working = agent.read_text().replace("Echo: ", "Again: ")
    agent.write_text("def broken(")
    server.wait_until(lambda: "Waiting for a change" in server.log)
    eventually(lambda: not works(lambda: stub.SendMessage(sending())))
    with refused("UNAVAILABLE", "UNAVAILABLE", "could not be loaded"):
        stub.SendMessage(sending())
    agent.write_text(working)
    assert text(eventually(lambda: works(lambda: stub.SendMessage(sending())), 60)) == "Again: hi"
    assert len(interfaces(server.url)) == 1


def test_open_streams_hold_up_no_other_call_and_a_hang_up_frees_its_slot(serve):
    stub = stub_of(serve(LAB, *GRPC, A2A_MAX_STREAMS=150))
    waiting = types.SubscribeToTaskRequest(id=stub.SendMessage(sending("Hi", "greet")).task.id)
    streams = [stub.SubscribeToTask(waiting) for _ in range(150)]
    assert {next(stream).task.id for stream in streams} == {waiting.id}
    assert text(stub.SendMessage(sending())) == "hi"
    with refused("UNAVAILABLE", "UNAVAILABLE", "A2A_MAX_STREAMS"):
        next(stub.SubscribeToTask(waiting))
    streams[0].cancel()
    assert eventually(lambda: works(lambda: next(stub.SubscribeToTask(waiting))), 60).task.id


def test_a_lone_agent_needs_no_tenant_and_its_card_follows_the_public_url(serve):
    server = serve(LAB, *GRPC, A2A_PUBLIC_URL="https://agents.example:8443/lab")
    host, _, port = address_of(server).partition(":")
    assert host == "127.0.0.1"
    assert interfaces(server.url) == [
        {"url": f"agents.example:{port}", "protocolBinding": "GRPC", "protocolVersion": "1.0"}
    ]
    for tenant in ("", "any"):
        assert text(stub_of(server).SendMessage(sending(tenant=tenant))) == "hi"


def test_the_card_can_give_a_proxys_address_and_lists_grpc_only_when_it_is_served(serve):
    setting = {"A2A_GRPC_PUBLIC_ADDRESS": "grpc.example:443"}
    assert interfaces(serve(LAB, *GRPC, **setting).url)[0]["url"] == "grpc.example:443"
    assert interfaces(serve(LAB, **setting).url) == []


def test_each_agent_in_one_app_has_its_prefix_as_its_tenant(serve, tmp_path):
    (tmp_path / "shop.py").write_text(
        "from flask import Flask\n"
        "from flask_a2a import A2A\n"
        "app = Flask(__name__)\n"
        "for name in ('help', 'café'):\n"
        "    agent = A2A(name)\n"
        "    agent.skill(id='name')(lambda turn, name=name: name)\n"
        "    agent.init_app(app, url_prefix=f'/agents/{name}')\n"
    )
    server = serve("shop.py", *GRPC)
    for name in ("help", "café"):
        [interface] = interfaces(f"{server.url}/agents/{name}")
        assert interface["tenant"] == f"agents/{name}"
        assert text(stub_of(server).SendMessage(sending(tenant=interface["tenant"]))) == name


def test_the_client_in_the_docs_works(serve, tmp_path):
    source = example("call_over_grpc.py")
    script = source.replace("http://127.0.0.1:8000", serve("echo", *GRPC).url)
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Echo: hello\n"


def test_a_taken_port_is_named(tmp_path, taken_port):
    said = refusal(tmp_path, "--grpc-port", taken_port)
    assert f"Port {taken_port} is already in use" in said and "another --grpc-port" in said


def test_any_free_port_is_picked_by_the_bridge_so_that_nothing_can_take_it_first(serve, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(KEEPS_EVERY_PORT_THAT_WAS_TRIED)
    server = serve(LAB, *GRPC, "--workers", "2", PYTHONPATH=tmp_path)
    assert interfaces(server.url)[0]["url"] == address_of(server)
    assert text(stub_of(server).SendMessage(sending())) == "hi"


def test_a_missing_extra_is_named_with_its_install_command(tmp_path):
    (tmp_path / "without").mkdir()
    (tmp_path / "without" / "grpc.py").write_text("raise ModuleNotFoundError('grpc')")
    said = refusal(tmp_path, *GRPC, PYTHONPATH=tmp_path / "without")
    assert "--grpc-port needs the grpc extra" in said and "pip install '.[grpc]'" in said


@pytest.mark.parametrize(
    ("setting", "value"),
    [("A2A_VERSIONS", "0.3"), ("A2A_GRPC_PUBLIC_ADDRESS", "https://a.example")],
)
def test_a_setting_that_cannot_work_is_named(tmp_path, setting, value):
    assert setting in refusal(tmp_path, *GRPC, **{setting: value})
