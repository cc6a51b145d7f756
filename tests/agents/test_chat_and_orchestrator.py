"""The two agents that give a model tools, against a scripted model on loopback."""

from pathlib import Path

import pytest

from flask_a2a import discover
from support.bundled import bundled
from support.model_server import calls, says
from support.servers import ROOT, free_port
from support.wire import text

ORCHESTRATOR = ROOT / "agents" / "orchestrator_agent.py"


def test_the_chat_agents_two_tools_are_real(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url)
    zones = [("current_time", {"zone": zone}) for zone in ("UTC", "../Mars")]
    sums = [(1234, "*", 5678), (0.1, "+", 0.2), (2, "/", 3), (1, "/", 0)]
    sums = [("calculate", {"a": a, "operator": operator, "b": b}) for a, operator, b in sums]
    model_server.script(calls(*sums, *zones))
    with bundled("chat") as agent:
        agent.send("hi")
    product, total, rounded, undefined, now, wrong = model_server.results
    assert total == "The result is: 0.3" and "about: 0.666" in rounded and "no result" in undefined
    assert product.endswith("7006652") and "day 20" in now and "no time zone" in wrong


def test_the_orchestrator_has_its_team_do_the_work(model_server, load, site):
    team = f"{site.url}/math"
    orchestrator = load(ORCHESTRATOR, OPENAI_BASE_URL=model_server.url, COORDINATOR_AGENTS=team)
    model_server.script(calls(("sum", {"text": "1, 2"})))
    assert "The sum is: 3" in text(orchestrator.send("Add 1 and 2"))


@pytest.mark.external
def test_the_orchestrator_works_its_team_with_tokens_and_across_a_restart(serve, model_server):
    secret, down = "a-long-enough-secret", f"http://127.0.0.1:{free_port()}"
    settings = {"A2A_TOKENS": f"ada:{secret}", "COORDINATOR_TOKEN": secret}
    team = serve("math", "loan", "booking", **settings)
    urls = [f"{team.url}/{name}" for name in ("math", "loan", "booking")]
    settings |= {"OPENAI_BASE_URL": model_server.url, "COORDINATOR_AGENTS": ",".join([*urls, down])}
    first = serve("orchestrator", **settings)
    model_server.script(
        calls(("sum", {"text": "1, 2"}), ("loan", {"amount": 200000, "rate": 4.5})),
        calls(("calculate", {"text": "1/0"}), ("book", {"text": "A room in Tokyo"})),
    )
    updates = list(discover(first.url, bearer=secret).stream("Do it all"))
    offered = {
        each["function"]["name"]: each["function"] for each in model_server.requests[0]["tools"]
    }
    assert offered["loan"]["parameters"]["required"] == ["amount", "rate"]
    assert offered["sum"]["parameters"]["required"] == ["text"]
    assert any(down in update.message for update in updates)
    assert "How many nights" in updates[-1].message
    first.stop()

    second = discover(serve("orchestrator", **settings).url, bearer=secret)
    done = second.send("3 nights", task=updates[-1].task)
    added, payment, refused, booked = model_server.results
    assert "The sum is: 3" in added and "1013.37" in payment and "Math Agent refused" in refused
    assert "Tokyo for 3 nights" in booked and done.files[0].name == "confirmation.txt"
    assert len(discover(urls[2], bearer=secret).list()) == 1


def test_two_orchestrators_that_list_each_other_do_not_loop(model_server, load, listen):
    source = ORCHESTRATOR.read_text("utf-8").replace("Orchestrator Agent", "Twin Agent")
    Path("twin.py").write_text(source, "utf-8")
    one, twin = (load(path, OPENAI_BASE_URL=model_server.url) for path in (ORCHESTRATOR, "twin.py"))
    one.app.neighbours, twin.app.neighbours = [listen(twin.app)], [listen(one.app)]
    model_server.answer = lambda prompt: (
        calls(("orchestrate", {"text": "go"})) if prompt == "go" else says(prompt)
    )
    assert "go round in a loop" in text(twin.send("go"))
    assert len(model_server.requests) == 4
