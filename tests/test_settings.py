"""A setting is read as it was meant, or the start stops and names it."""

import os
import sys
from pathlib import Path

import pytest
import requests

from flask_a2a.settings import SettingError
from support.gunicorn import COMMAND as GUNICORN
from support.gunicorn import Gunicorn
from support.servers import COMMAND, LAB, Process, skip_on_windows, slow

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


def test_a_worker_without_a_broker_names_the_setting(run):
    ran = run("worker", LAB, A2A_BROKER_URL="")
    assert (ran.returncode, "Set A2A_BROKER_URL" in ran.stderr) == (1, True)


def test_a_broker_with_no_queue_is_refused_since_it_could_take_no_task(make_agent):
    with pytest.raises(SettingError, match="A2A_MAX_QUEUED_TASKS"):
        make_agent(broker_url="redis://localhost", max_queued_tasks=0)


@pytest.mark.parametrize("name", ["A2A_TOKEN", "a2a_tokens", "A2A_TOKNES", "A2A_AUTH_CALBACK"])
def test_a_misspelt_name_stops_the_start_if_it_would_leave_the_agent_open(make_agent, name):
    if name.islower():
        skip_on_windows("lower case in its environment")
    os.environ[name] = "alice:hunter2"
    with pytest.raises(SettingError, match=f"{name} is not a setting. Did you mean A2A_"):
        make_agent()


def test_an_agent_that_is_open_on_purpose_starts_beside_a_misspelt_name(make_agent):
    os.environ["A2A_TOKEN"] = "to-call-another-agent"
    assert make_agent(tokens=()).test_client().get("/tasks").status_code == 200


def test_tokens_above_the_working_folder_stop_the_start(make_agent, monkeypatch):
    Path(".env").write_text(ENV_FILE)
    Path("agents").mkdir()
    monkeypatch.chdir("agents")
    with pytest.raises(SettingError, match="sets A2A_TOKENS, but only the working folder's"):
        make_agent()


def test_any_other_misspelt_name_gets_a_warning_since_it_may_be_another_programs(
    make_agent, caplog
):
    os.environ |= {"A2A_TOKEN": "to-call-another-agent", "A2A_BASE_URL": "http://localhost"}
    make_agent(tokens="alice:secret")
    assert sorted(caplog.messages) == [
        "A2A_BASE_URL is not a setting. Did you mean A2A_DATABASE_URL?",
        "A2A_TOKEN is not a setting. Did you mean A2A_TOKENS?",
    ]


@pytest.mark.parametrize("empty", ["", " "])
def test_an_empty_value_hides_no_tokens(make_agent, empty):
    Path(".env").write_text(ENV_FILE + "OPENAI_API_KEY=key\n")
    os.environ["A2A_TOKENS"] = empty
    assert make_agent(tokens="").test_client().get("/tasks").status_code == 401
    assert os.environ["OPENAI_API_KEY"] == ""


def test_tokens_that_come_too_late_for_an_agent_close_all_its_routes(make_agent, caplog):
    agent = make_agent()
    agent.get("/own")(lambda: "private")
    agent.config["A2A_TOKENS"] = "alice:secret"
    assert [agent.test_client().get(path).status_code for path in ("/tasks", "/own")] == [500] * 2
    assert "app.config['A2A_TOKENS'] was set after" in caplog.text


def refusal_to_start(way, file):
    commands = {
        "serve": [*COMMAND, "serve", file, "--port", "0"],
        "python": [sys.executable, file],
        "gunicorn": [*GUNICORN, "--pythonpath", file.parent, f"{file.stem}:app"],
    }
    with Process(Path.cwd(), commands[way]) as started:
        assert started.process.wait(60) != 0
        return started.log


def write_agent(path, line=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"""from flask_a2a import Agent
app = Agent(__name__, "Mine")
app.skill(id="echo")(lambda turn: turn.text)
{line}
if __name__ == "__main__":
    app.run(port=0)
""")
    return path.resolve()


@pytest.mark.parametrize("way", ["serve", *slow("python", "gunicorn")])
def test_tokens_that_come_too_late_stop_the_start(way):
    file = write_agent(Path("mine.py"), 'app.config["A2A_TOKENS"] = "alice:secret"')
    assert "app.config['A2A_TOKENS'] was set after" in refusal_to_start(way, file)


@pytest.mark.external
@pytest.mark.parametrize("way", ["serve", "python", "gunicorn"])
def test_tokens_beside_an_agent_that_is_started_from_elsewhere_stop_the_start(way):
    file = write_agent(Path("project/mine.py"))
    file.with_name(".env").write_text(ENV_FILE)
    assert f"{file.with_name('.env')} sets A2A_TOKENS" in refusal_to_start(way, file)


@pytest.mark.external
@pytest.mark.parametrize("way", ["serve", "python", "gunicorn"])
def test_a_second_program_with_the_same_name_and_the_default_store_does_not_start(way, serve):
    first, second = write_agent(Path("first.py")), write_agent(Path("second.py"))
    running = [serve(first, "echo"), serve(first)]
    running.pop(0).stop()
    assert f"The other is running from {os.path.normcase(first)!r}" in refusal_to_start(way, second)
    serve("echo")
    serve(second, A2A_DATABASE_URL="sqlite:///a2a-tasks.db")
    running[0].stop()
    serve(second)


def test_a_second_program_with_the_same_name_cannot_open_the_default_store(serve, make_agent):
    serve(write_agent(Path("first.py")))
    with pytest.raises(SettingError, match=r"The other is running from .*first\.py"):
        make_agent("Mine").mount.tasks.open()
    make_agent("Mine", database_url="sqlite:///a2a-tasks.db").mount.tasks.open()


@pytest.mark.external
def test_the_next_version_behind_a_link_is_the_same_program(serve):
    skip_on_windows("links for an ordinary user")
    link = Path("current").absolute()
    for version in ("first", "second"):
        link.unlink(missing_ok=True)
        link.symlink_to(write_agent(Path(version, "mine.py")).parent)
        server = serve("mine:app", PYTHONPATH=link)
        assert requests.get(f"{server.url}/health", timeout=20).ok


@pytest.mark.external
def test_each_way_to_start_names_the_stores_full_path(serve, tmp_path):
    file, words = write_agent(Path("mine.py")), f"kept in {tmp_path}/a2a-tasks.db"
    script, plain = Process(tmp_path, [sys.executable, file]), Gunicorn(tmp_path, "mine:app")
    with script, plain:
        for started in (serve(file), script, plain):
            started.wait_until(lambda started=started: words in started.log, 20)


def test_printed_settings_hold_no_secret(make_agent):
    urls = {"database_url": "postgresql://a:hunter2@db", "broker_url": "redis://:hunter2@queue"}
    settings = make_agent(tokens="alice:hunter2", **urls).settings
    assert "hunter2" not in repr(settings) + settings.store_address


JWT = {"A2A_JWKS_URL": "http://{}", "A2A_JWT_ISSUER": "i", "A2A_JWT_AUDIENCE": "a"}
NEEDED_BY = {  # Each module's extra, and the settings that need it.
    "psycopg": ("postgres", {"A2A_DATABASE_URL": "postgresql://{}/tasks"}),
    "celery": ("celery", {"A2A_BROKER_URL": "redis://{}"}),
    "jwt": ("jwt", JWT),
    "cryptography": ("jwt", JWT),
    "gevent": ("gevent", {}),
}


@pytest.mark.parametrize("module", ["psycopg", *slow("celery", "jwt", "cryptography", "gevent")])
def test_a_missing_extra_is_named_with_its_install_command(module, taken_port, run):
    extra, environment = NEEDED_BY[module]
    if extra == "gevent":
        skip_on_windows("gunicorn")
    without = f"import sys; sys.modules[{module!r}] = None; from flask_a2a.cli import main; main()"
    flags = ["--port", taken_port, *(["--gevent"] if extra == "gevent" else [])]
    filled = {name: value.format(f"127.0.0.1:{taken_port}") for name, value in environment.items()}
    ran = run("serve", LAB, *flags, command=[sys.executable, "-c", without], **filled)
    assert f"pip install '.[{extra}]'" in ran.stderr
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
