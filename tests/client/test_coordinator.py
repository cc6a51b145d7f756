import pytest

from flask_a2a import discover
from support.scripted import task
from support.servers import eventually, free_port


@pytest.fixture
def coordinator(site):
    return discover(f"{site.url}/coordinator")


def test_the_example_gets_progress_a_gist_and_a_total(coordinator):
    updates = list(coordinator.stream(coordinator.examples[0]))
    assert "Math Agent has finished" in [update.message for update in updates]
    answer = updates[-1].task
    assert "Not counted: 9 customers, 2 customers, 2 nights, 4 customers" in answer.text
    assert answer.text.endswith("Total: 1886.75 USD")
    assert answer.data["gist"].splitlines()[0] in coordinator.examples[0]


def test_a_table_gets_its_total_with_two_decimals(coordinator):
    answer = coordinator.send("Item,Amount\nBus 45,$3.10\nHotel,$388").raise_for_state()
    assert answer.text.endswith("Total: 391.10 USD")
    assert answer.data["total"] == "391.1"


@pytest.mark.parametrize(
    "report", ["Brief lunch: $12", "Longer taxi ride 12", "Shorter route, 12 €"]
)
def test_a_short_report_is_not_taken_for_a_follow_up(coordinator, report):
    answer = coordinator.send(report).raise_for_state()
    assert answer.data["total"] == "12" and report in answer.data["gist"]


def test_what_reads_two_ways_is_refused_with_the_cause(coordinator):
    refused = coordinator.send("Hotel: 3 nights at $120")
    assert refused.state == "rejected", refused.text
    assert "price for each" in refused.message


def test_both_jobs_run_at_once_and_a_cancel_reaches_both(serve, scripted):
    team = [scripted(SendMessage=task("WORKING"), GetTask=task("WORKING")) for _ in range(2)]
    team[0].card["skills"][0]["id"] = "summarize"
    agent = discover(serve("coordinator", COORDINATOR_AGENTS=",".join(t.url for t in team)).url)
    started = agent.send("Taxi $5", wait=False)
    eventually(lambda: all("GetTask" in each.asked for each in team))
    agent.cancel(started)
    eventually(lambda: all("CancelTask" in each.asked for each in team))


def test_the_agent_that_failed_is_named(serve, scripted, site):
    broken = scripted(SendMessage=task("FAILED", said="Out of beads"))
    server = serve("coordinator", COORDINATOR_AGENTS=f"{site.url}/summarizer {broken.url}")
    failed = discover(server.url).send("Taxi $5")
    assert failed.state == "failed"
    assert "Scripted could not do its part. The task failed: Out of beads" in failed.message


def test_an_agent_that_is_down_is_named(serve, site):
    down = f"http://127.0.0.1:{free_port()}"
    server = serve("coordinator", COORDINATOR_AGENTS=f"{site.url}/summarizer {down}")
    message = discover(server.url).send("Taxi $5").message
    assert "'sum'" in message
    assert down in message


def test_a_full_task_limit_is_no_deadlock_and_the_token_is_passed_on(serve):
    secret = "a-long-enough-secret"
    settings = {"A2A_TOKENS": f"ada:{secret}", "COORDINATOR_TOKEN": secret}
    server = serve("coordinator", "math", "summarizer", A2A_MAX_CONCURRENT_TASKS=1, **settings)
    agent = discover(f"{server.url}/coordinator", bearer=secret)
    started = [agent.send(f"Taxi ${number}", wait=False) for number in range(5)]
    totals = [list(agent.poll(each, timeout=60))[-1].task.data["total"] for each in started]
    assert totals == ["0", "1", "2", "3", "4"]
