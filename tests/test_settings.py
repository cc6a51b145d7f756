"""A setting is read as it was meant, or the start stops and names it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from flask_a2a.settings import SettingError
from support.servers import LAB, clean_environment

ENV_FILE = "# Mine\nA2A_TOKENS=alice:one,bob:two\nA2A_KEEP_TASKS=5000\n"


@pytest.mark.parametrize(
    "saved",
    [
        ENV_FILE,
        "\ufeff" + ENV_FILE.replace("\n", "\r\n"),
        'export A2A_TOKENS = "alice: one, bob: two,"  # two users\nA2A_KEEP_TASKS=5_000',
    ],
)
def test_an_env_file_is_read_however_it_was_saved(make_agent, saved):
    Path(".env").write_bytes(saved.encode())
    settings = make_agent().settings
    assert (settings.tokens, settings.keep_tasks) == (("alice:one", "bob:two"), 5000)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (ENV_FILE.encode("utf-16"), "not UTF-8"),
        (b"# Mine\n\n\nA2A_TOKENS: alice:hunter2\n", "line 4"),
        (b'A2A_TOKENS="alice:hunter2\n', "line 1"),
        ("A2A_TOKENS\u200b=alice:hunter2\n".encode(), "line 1"),
    ],
)
def test_an_env_file_that_cannot_be_read_never_leaves_the_agent_open(make_agent, saved, cause):
    Path(".env").write_bytes(saved)
    with pytest.raises(SettingError, match=cause):
        make_agent()


def test_an_argument_beats_the_environment_which_beats_the_file(make_agent):
    Path(".env").write_text("A2A_KEEP_TASKS=1\nA2A_MAX_STREAMS=1\nA2A_MAX_WEBHOOKS=1\n")
    os.environ |= {"A2A_MAX_STREAMS": "2", "A2A_MAX_WEBHOOKS": "2"}
    settings = make_agent(max_webhooks=3).settings
    assert (settings.keep_tasks, settings.max_streams, settings.max_webhooks) == (1, 2, 3)


@pytest.mark.parametrize(
    "line",
    [
        "A2A_TOKENS=hunter2",
        "A2A_TOKENS=,",
        "A2A_TOKENS=alice:hunter2;bob:two",
        "A2A_TOKENS=alice:hunter2 bob:two",
        'A2A_TOKENS="alice:hunter2"',  # As `docker run --env-file` passes quotes on.
        "A2A_TOKENS=“alice:hunter2”",
        "A2A_TOKENS=alice:hunter2,bob:hunter2",
        "A2A_KEEP_TASKS=100.000",
        "A2A_KEEP_TASKS=100,000",
        "A2A_MAX_BODY_BYTES=16MB",
        "A2A_MAX_CONCURRENT_TASKS=0",
        "A2A_TASK_TIMEOUT=5m",
        "A2A_LEASE_SECONDS=nan",
        "A2A_TRUST_PROXY=nginx",
        "A2A_VERSIONS=1.0 0.3",
        "A2A_PUBLIC_URL=agents.example.com",
        "A2A_PUBLIC_URL=https://agents.example.com/?key=hunter2",
        "A2A_PUBLIC_URL=https://alice:hunter2@agents.example.com",
        "A2A_CORS_ORIGINS=*",
        "A2A_CORS_ORIGINS=https://app.example.com/page",
        "A2A_PUSH_HOSTS=https://hooks.example.com",
        "A2A_JWKS_URL=https://issuer.example.com/keys",
        "A2A_AUTH_CALLBACK=nowhere:check",
        "A2A_DATABASE_URL=mysql://alice:hunter2@localhost/tasks",
        "A2A_DATABASE_URL=sqlite:///:memory:",
        "A2A_DATABASE_URL=sqlite:///tasks.db?mode=ro",
        "A2A_DATABASE_URL=postgresql://alice:my@hunter2@localhost/tasks",
        "A2A_DATABASE_URL=postgresql://alice:hunter2/x@localhost/tasks",
        "A2A_BROKER_URL=localhost:6379",
        "A2A_BROKER_URL=reddis://:hunter2@localhost",
        "A2A_BROKER_URL=redis://:hunter2#x@localhost",
    ],
)
def test_a_bad_value_stops_the_start_with_its_name_and_no_secret(make_agent, line):
    name, value = line.split("=", 1)
    os.environ[name] = value
    with pytest.raises(SettingError, match=name) as caught:
        make_agent()
    assert "hunter2" not in str(caught.value)


def test_a_broker_with_no_queue_is_refused_since_it_could_take_no_task(make_agent):
    with pytest.raises(SettingError, match="A2A_MAX_QUEUED_TASKS"):
        make_agent(broker_url="redis://localhost", max_queued_tasks=0)


@pytest.mark.parametrize("name", ["A2A_TOKEN", "a2a_tokens", "A2A_TOKNES"])
def test_a_misspelt_name_gets_a_warning(make_agent, caplog, name):
    os.environ[name] = "alice:hunter2"
    make_agent()
    assert caplog.messages == [f"{name} is not a setting. Did you mean A2A_TOKENS?"]


def test_printed_settings_hold_no_secret(make_agent):
    urls = {"database_url": "postgresql://a:hunter2@db", "broker_url": "redis://:hunter2@queue"}
    assert "hunter2" not in repr(make_agent(tokens="alice:hunter2", **urls).settings)


JWT = {"A2A_JWKS_URL": "http://{}", "A2A_JWT_ISSUER": "i", "A2A_JWT_AUDIENCE": "a"}


@pytest.mark.parametrize(
    ("module", "extra", "environment"),
    [
        ("psycopg", "postgres", {"A2A_DATABASE_URL": "postgresql://{}/tasks"}),
        ("celery", "celery", {"A2A_BROKER_URL": "redis://{}"}),
        ("jwt", "jwt", JWT),
        ("cryptography", "jwt", JWT),
        ("gevent", "gevent", {}),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(module, extra, environment, taken_port):
    without = f"import sys; sys.modules[{module!r}] = None; from flask_a2a.cli import main; main()"
    flags = ["--port", taken_port, *(["--gevent"] if extra == "gevent" else [])]
    filled = {name: value.format(f"127.0.0.1:{taken_port}") for name, value in environment.items()}
    command = [sys.executable, "-c", without, "serve", LAB, *flags]
    ran = subprocess.run(command, env=clean_environment(**filled), capture_output=True, text=True)
    assert f"pip install '.[{extra}]'" in ran.stderr
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
