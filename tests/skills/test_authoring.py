"""What an author writes, and the card and the app that follow from it."""

import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flask_a2a import Agent, Failed, File, InputRequired
from support.replies import sending
from support.servers import eventually, skip_on_windows
from support.wire import LocalCaller, said, state, text


def test_the_card_comes_from_the_code_and_is_the_same_at_both_paths(make_agent):
    app = make_agent("Shouter")

    @app.skill
    def shout_back(turn):
        """Repeats it
        louder.

        Details that stay off the card."""

    @app.skill(id="hush", tags=["quiet"], examples=["psst"])
    def whisper(turn): ...

    card = app.test_client().get("/.well-known/agent-card.json").json
    assert card == app.test_client().get("/.well-known/agent.json").json
    assert (card["name"], card["url"]) == ("Shouter", "http://localhost")
    assert card["skills"] == [
        {
            "id": "shout_back",
            "name": "Shout back",
            "description": "Repeats it louder.",
            "tags": ["shout_back"],
        },
        {
            "id": "hush",
            "name": "Hush",
            "description": "Hush",
            "tags": ["quiet"],
            "examples": ["psst"],
        },
    ]


def test_an_authors_slips_are_named_at_once(make_agent):
    app = make_agent()
    app.skill(id="one")(lambda turn: "")
    with pytest.raises(TypeError, match="one argument"):
        app.skill(lambda: "")
    with pytest.raises(TypeError, match="'exmples'"):
        app.skill(exmples=["a"])(lambda turn: "")
    with pytest.raises(ValueError, match="examples"):
        app.skill(examples="not a list")(lambda turn: "")
    with pytest.raises(ValueError, match="two skills"):
        app.skill(id="one")(lambda turn: "")
    with pytest.raises(TypeError, match="'verison'"):
        make_agent(verison="2")


def test_an_agent_takes_routes_of_its_own(make_agent):
    app = make_agent()
    app.get("/hello")(lambda: "hello")
    assert app.test_client().get("/hello").text == "hello"


def test_the_skill_is_the_one_named_in_either_metadata_or_else_the_first(make_agent):
    app = make_agent()
    caller = LocalCaller(app)
    for name in ("first", "second", "third"):
        app.skill(id=name)(lambda turn, name=name: name)
    assert text(caller.send("hi")) == "first"
    assert text(caller.send("hi", metadata={"skillId": "second"})) == "second"
    assert text(caller.send("hi", metadata={"skillId": "second"}, skill="third")) == "third"


def test_choose_skill_can_be_overridden():
    class ByFirstWord(Agent):
        def choose_skill(self, message):
            return message.text.split()[0]

    app = ByFirstWord(__name__, "Router")
    app.skill(id="upper")(lambda turn: turn.text.upper())
    app.skill(id="title")(lambda turn: turn.text.title())
    assert text(LocalCaller(app).send("title case")) == "Title Case"
    app.close()


def test_a_tuple_is_one_artifact_with_its_metadata(make_agent):
    app = make_agent()

    @app.skill
    def several(turn):
        turn.artifact_metadata["model"] = "none"
        return "a", "b", {"c": 1}, File("d", "d.txt")

    [artifact] = LocalCaller(app).send("hi")["artifacts"]
    assert artifact["metadata"] == {"model": "none"}
    assert artifact["parts"] == [
        {"text": "a"},
        {"text": "b"},
        {"data": {"c": 1}},
        {"raw": "ZA==", "filename": "d.txt", "mediaType": "text/plain"},
    ]


def test_a_generators_returned_value_is_output_too(make_agent):
    app = make_agent()

    @app.skill
    def both(turn):
        yield "a"
        return "b"

    assert text(LocalCaller(app).send("hi")) == "ab"


def test_what_was_streamed_before_a_failure_is_kept(make_agent):
    app = make_agent()

    @app.skill
    def partway(turn):
        yield "a"
        raise Failed("No more.")

    task = LocalCaller(app).send("hi")
    assert (state(task), text(task), said(task)) == ("failed", "a", "No more.")


def test_memory_that_is_not_json_fails_the_task_and_says_so(make_agent):
    app = make_agent()

    @app.skill
    def forgetful(turn):
        turn.memory["seen"] = {1}
        raise InputRequired("More?")

    task = LocalCaller(app).send("hi")
    assert state(task) == "failed"
    assert "turn.memory" in said(task)


def test_a_skill_that_catches_every_exception_is_still_stopped_by_a_cancel(make_agent):
    app, seen = make_agent(), []
    caller = LocalCaller(app)

    @app.skill
    def stubborn(turn):
        seen.append(turn.canceled)
        try:
            turn.sleep(60)
        except Exception:
            seen.append("swallowed")
        finally:
            seen.append(turn.canceled)

    task_id = caller.start("hi")
    eventually(lambda: seen)
    caller.cancel(task_id)
    eventually(lambda: len(seen) > 1)
    assert seen == [False, True]


def test_a_skill_knows_how_long_it_has_left(make_agent):
    app = make_agent(task_timeout=60)
    app.skill(id="left")(lambda turn: str(turn.seconds_left))
    assert 50 < float(text(LocalCaller(app).send("hi"))) < 60


def test_of_many_answers_at_once_only_one_is_taken(make_agent):
    app, answers, ready = make_agent(), [], threading.Barrier(8)

    @app.skill
    def ask(turn):
        if not turn.history:
            raise InputRequired("Which?")
        answers.append(turn.text)
        return "ok"

    def answer(number):
        ready.wait()
        params = sending(str(number), task=task_id)
        return app.test_client().post("/message:send", json=params).status_code

    task_id = LocalCaller(app).send("hi")["id"]
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(answer, range(8))) == [200] + [400] * 7
    assert len(answers) == 1


def test_agents_that_share_a_store_do_not_share_tasks(make_agent):
    one, other = make_agent("One"), make_agent("Other")
    one.skill(lambda turn: "hi")
    task = LocalCaller(one).send("hi")
    assert other.test_client().get(f"/tasks/{task['id']}").status_code == 404


def test_nothing_starts_at_import_and_the_store_is_its_owners_alone(make_agent):
    app = make_agent()
    app.skill(lambda turn: "hi")
    assert not list(Path().iterdir())
    LocalCaller(app).send("hi")
    skip_on_windows("modes for files")
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("part", "status"),
    [
        ({"data": [0] * 999_000}, 200),
        ({"data": [0] * 1_000_000}, 413),
        ({"text": "\\", "metadata": {"many": [{}] * 1_000_000}}, 413),
        ({"text": '\\"[{,' * 1_000_000}, 200),
    ],
)
def test_json_values_are_limited_and_those_in_a_string_do_not_count(make_agent, part, status):
    app = make_agent()
    app.skill(id="take")(lambda turn: "Taken")
    reply = app.test_client().post("/message:send", json=sending([part]))
    assert reply.status_code == status


@pytest.mark.parametrize("variable", ["<name>", "<string:name>"])
def test_an_authors_route_wins_whatever_its_variable_is_called(make_agent, variable):
    app = make_agent()
    app.get(f"/v1/tasks/{variable}")(lambda name: f"My own {name}")
    assert app.test_client().get("/v1/tasks/7").text == "My own 7"


@pytest.mark.external
@pytest.mark.timeout(60)
def test_the_last_instant_of_a_sleep_always_ends(make_agent):
    skip_on_windows("sleep as short as these")
    app = make_agent()
    app.skill(id="nap")(lambda turn: str({turn.sleep(n % 30 * 1e-7) for n in range(20_000)}))
    assert text(LocalCaller(app).send("hi")) == "{None}"
