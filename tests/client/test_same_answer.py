"""Our own agents' answers are the same from every call, in each version and binding."""

import pytest

from flask_a2a import discover
from support.servers import Server

SHOP = """
from flask_a2a import Agent, File, InputRequired

app = Agent(__name__, "Shop")
PARTS = ("Items: 1", "2 are out of stock")

app.skill(id="parts")(lambda turn: PARTS)

@app.skill
def chunks_and_parts(turn):
    yield from ("Hel", "lo")
    yield PARTS

@app.skill
def progress(turn):
    turn.progress("Looking")
    if turn.text == "file":
        yield File("Streets", "map.txt")
    if turn.text == "question":
        raise InputRequired()
"""
KIOSK = """
from flask_a2a import Agent

app = Agent(__name__, "Kiosk")
app.skill(id="parts", task=False)(lambda turn: ("Items: 1", "2 are out of stock"))
"""
RELAY = """
from flask_a2a import Agent, discover

app = Agent(__name__, "Relay")

@app.skill
def relay(turn):
    shop = discover(turn.data["url"], **turn.data["way"])
    return [shop.ask(turn, turn.text, skill=turn.data["skill"]).text]
"""
LINES = "Items: 1\n2 are out of stock"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "shop.py").write_text(SHOP)
    (folder / "kiosk.py").write_text(KIOSK)
    (folder / "relay.py").write_text(RELAY)
    with Server(folder, "shop.py", "kiosk.py", "relay.py") as server:
        yield server.url


@pytest.fixture
def asked(url, way):
    """What another agent gets when it asks the shop."""

    def asked(text, skill):
        job = {"url": f"{url}/shop", "way": way, "skill": skill}
        return discover(f"{url}/relay").send(text, data=job).data[0]

    return asked


def texts_from_each_call(agent, text, skill):
    sent = agent.send(text, skill=skill)
    texts = {sent.text, agent.get(sent).text}
    for updates in agent.stream(text, skill=skill), agent.poll(sent), agent.subscribe(sent):
        updates = list(updates)
        texts |= {"".join(each.text for each in updates), updates[-1].task.text}
    return texts


@pytest.mark.parametrize(
    ("skill", "text"), [("parts", LINES), ("chunks_and_parts", f"Hello\n{LINES}")]
)
def test_whole_parts_get_a_line_each_and_chunks_run_together(url, way, asked, skill, text):
    agent = discover(f"{url}/shop", **way)
    assert {asked("hi", skill), *texts_from_each_call(agent, "hi", skill)} == {text}


def test_a_bare_messages_parts_get_a_line_each(url, way):
    agent = discover(f"{url}/kiosk", **way)
    assert agent.send("hi").text == "".join(each.text for each in agent.stream("hi")) == LINES


@pytest.mark.parametrize("flags", [[], ["--stream"], ["--a2a-version", "0.1"]])
def test_the_command_prints_whole_parts_on_a_line_each(run, url, flags):
    assert run("send", f"{url}/shop", "hi", *flags).stdout == f"{LINES}\n"


def test_connect_gives_whole_parts_a_line_each(agent_of):
    agent = agent_of(lambda turn: tuple(LINES.splitlines()))
    assert texts_from_each_call(agent, "hi", "it") == {LINES}


@pytest.mark.parametrize("gives", ["nothing", "file", "question"])
def test_progress_is_never_taken_for_the_answer(url, way, asked, gives):
    agent = discover(f"{url}/shop", **way)
    assert texts_from_each_call(agent, gives, "progress") == {""}
    if gives != "question":
        assert asked(gives, "progress") == ""
