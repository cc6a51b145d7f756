"""The core stands alone, and the docs name the files that it really runs."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from flask_a2a.extensions import EXTENSIONS
from support.pages import BLOCK
from support.replies import rpc, sending
from support.servers import ROOT, Server
from support.wire import Caller, Refused, text

PACKAGE = ROOT / "common" / "flask_a2a"
FOLDERS = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text()


def nodes(path, *kinds):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kinds)]


def test_the_core_imports_nothing_from_the_folders():
    assert {"compat", "ext"} <= FOLDERS
    for path in set(PACKAGE.glob("*.py")) - set(PACKAGE.glob("__*.py")):
        for node in nodes(path, ast.Import, ast.ImportFrom):
            names = [getattr(node, "module", None) or "", *(each.name for each in node.names)]
            assert not FOLDERS & set(".".join(names).split(".")), (path.name, node.lineno)


def test_importing_the_package_loads_the_core_alone():
    script = "import sys; from flask_a2a import Agent; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "flask_a2a.store" in loaded and "wsproto" not in loaded
    assert not {f"flask_a2a.{folder}" for folder in FOLDERS} & set(loaded)


def test_sql_stands_only_in_the_store_and_in_the_extension_that_owns_a_table():
    statement = re.compile(r"\b(SELECT|INSERT INTO|UPDATE|DELETE FROM) |\w = \?")
    with_sql = {
        path.relative_to(PACKAGE).parts[:2][-1]
        for path in PACKAGE.rglob("*.py")
        if any(statement.search(str(node.value)) for node in nodes(path, ast.Constant))
    }
    store = {"store.py", "queries.py", "summaries.py", "schema.py", "sqlite.py", "postgres.py"}
    assert with_sql == store | {"webhooks", "idempotency.py"}


def test_no_two_classes_share_a_name():
    files = PACKAGE.rglob("*.py")
    names = Counter(node.name for path in files for node in nodes(path, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_reading_path_is_the_files_that_an_echo_runs_through(make_agent):
    app, files = make_agent(), set()
    app.skill(id="echo")(lambda turn: turn.text)
    app.mount.start()  # Its background jobs are no part of a call.

    def note(frame, event, _):
        is_ours = Path(frame.f_code.co_filename).is_relative_to(PACKAGE)
        if event == "call" and is_ours and threading.current_thread().name != "a2a-watcher":
            files.add(str(Path(frame.f_code.co_filename).relative_to(PACKAGE)))

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        reply = rpc(app.test_client(), "SendMessage", sending("hi"))
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    assert text(reply.json["result"]["task"]) == "hi"
    assert files == set(re.findall(r"^\| \d+ \| \[(.*?)\]", ARCHITECTURE, re.M))


def test_the_extension_in_the_docs_works(make_agent, monkeypatch, tmp_path):
    [source] = [block[4] for block in BLOCK.finditer(ARCHITECTURE) if block[3] == "quota.py"]
    (tmp_path / "quota.py").write_text(source.replace("time.time() // 60", "0"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(EXTENSIONS, "quota", [])
    app = make_agent(tokens="ada:secret")
    app.skill(id="echo")(lambda turn: turn.text)
    client, ada = app.test_client(), {"Authorization": "Bearer secret"}
    replies = [client.post("/message:send", json=sending(), headers=ada) for _ in range(31)]
    assert [reply.status_code for reply in replies] == [200] * 30 + [503]
    assert client.get("/quota", headers=ada).json == {"sent": 31}
    assert client.get("/quota").status_code == 401


@pytest.fixture
def core_alone(tmp_path):
    """The environment for a copy of the package with compat/ and ext/ deleted."""
    copy = tmp_path / "copy" / "flask_a2a"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("compat", "ext", "__pycache__"))
    listing = copy / "extensions.py"
    listing.write_text(re.sub(r'^    "\.(ext|compat)\..*\n', "", listing.read_text(), flags=re.M))
    return {"PYTHONPATH": copy.parent}


def test_the_core_alone_answers_a_1_0_call(core_alone, tmp_path):
    with Server(tmp_path, ROOT / "agents" / "echo_agent.py", **core_alone) as server:
        assert text(Caller(server.url).send("hi")) == "Echo: hi"
        with pytest.raises(Refused, match="no method"):
            Caller(server.url, "0.3").send("hi")


@pytest.mark.parametrize("module", EXTENSIONS)
def test_an_agent_works_without_any_one_extension(make_agent, monkeypatch, module):
    monkeypatch.delitem(EXTENSIONS, module)
    client = runpy.run_path(str(ROOT / "agents" / "echo_agent.py"))["app"].test_client()
    assert text(rpc(client, "SendMessage", sending()).json["result"]["task"]) == "Echo: hi"
    assert client.get("/").status_code == 200
    client.application.close()


@pytest.mark.parametrize(
    ("module", "setting", "value"),
    [
        (".ext.auth", "tokens", "ada:secret"),
        (".ext.auth", "auth_callback", print),
        (".ext.cors", "cors_origins", "https://app.example"),
        (".ext.webhooks", "push_hosts", "127.0.0.1"),
        (".ext.postgres", "database_url", "postgresql://127.0.0.1/tasks"),
        (".ext.celery", "broker_url", "redis://127.0.0.1"),
        (".compat.v0_3", "versions", "1.0,0.3"),
    ],
)
def test_a_setting_whose_extension_is_absent_stops_the_start(
    make_agent, monkeypatch, module, setting, value
):
    monkeypatch.delitem(EXTENSIONS, module)
    with pytest.raises(ValueError, match=f"A2A_{setting.upper()} needs an extension"):
        make_agent(**{setting: value})
