from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flask_a2a import discover
from support.bundled import bundled
from support.properties import seeded
from support.scripted import calls_under_way, task
from support.servers import eventually, free_port


@pytest.fixture
def coordinator(site):
    return discover(f"{site.url}/coordinator")


def test_the_example_gets_progress_a_gist_and_a_total(coordinator):
    updates = list(coordinator.stream(coordinator.examples[0]))
    assert "Math Agent has finished" in [update.message for update in updates]
    answer = updates[-1].task
    assert 'Not counted: "We met 9 customers at the fair' in answer.text
    assert answer.text.endswith("Total: 1886.75 USD")
    assert answer.data["gist"].splitlines()[0] in coordinator.examples[0]


def test_a_short_report_gets_its_total_without_a_gist(coordinator):
    answer = coordinator.send("Bus 45: $3.10\nHotel: $388").raise_for_state()
    assert answer.text.startswith("Amounts: 3.10, 388") and answer.text.endswith("391.10 USD")
    assert answer.data == {
        "gist": None,
        "amounts": ["3.10", "388"],
        "total": "391.1",
        "currency": "USD",
        "sources": [
            {"amount": "3.10", "words": "Bus 45: $3.10"},
            {"amount": "388", "words": "Hotel: $388"},
        ],
    }


@pytest.mark.parametrize(
    ("report", "total"),
    [
        ("Hotel: 1.250,50 €\nTaxi: EUR 8", "1258.50 EUR"),
        ("- Taxi at 10:30:  $12.5.\r\nRefund:-$2", "10.50 USD"),
        ("Guests: 4\nTaxi: 1,200 chf", "1200 CHF"),
    ],
)
def test_an_expense_is_read_as_people_write_it(coordinator, report, total):
    assert coordinator.send(report).raise_for_state().text.endswith(f"Total: {total}")


@pytest.mark.parametrize(
    "line",
    [
        *["Amount claimed: $700", "Trip: $700", "Subtotal: $400", "Please reimburse me $135.50."],
        *["Hotel: $120 nightly, 3 nights", "We signed a contract worth $50,000.", "Tea: €5"],
        *["Lunch at $20 a head: $60", "Taxi: 38 dollars", "Taxi: $1.250", "Taxi 10:30 $"],
        *["Fuel: $1,234,50", "Tea: $5 €"],
    ],
)
@pytest.mark.parametrize("form", ["Flight: $400\n{}\nHotel: $300", "Flight: $400\nHotel: $300\n{}"])
def test_a_total_or_money_anywhere_else_is_refused_and_named(coordinator, line, form):
    refused = coordinator.send(form.format(line))
    assert refused.state == "rejected" and repr(line) in refused.message


@pytest.mark.parametrize(
    ("report", "words"),
    [("Taxi 12", "Taxi: $38.50"), ("x" * 100_001, "100,000")],
    ids=["none", "long"],
)
def test_a_report_with_no_expense_or_over_the_limit_is_refused(coordinator, report, words):
    refused = coordinator.send(report)
    assert refused.state == "rejected" and words in refused.message


def test_a_comma_is_not_read_in_two_ways_in_one_report(coordinator):
    refused = coordinator.send("Fuel: 45,678 €\nTaxi: 12,50 €")
    assert refused.state == "rejected" and "'Fuel: 45,678 €' is unclear" in refused.message


# Each has one cent over whole units, so that none can be the sum of several.
AMOUNTS = st.lists(st.integers(0, 10**6).map(lambda n: n + Decimal("0.01")), min_size=1, max_size=6)
STRAYS = ["We met 9 customers.", "Guests: 4", "tip $5", "for 3 nights", "Total: $9", "7", "€2"]
briefly = settings(seeded, max_examples=15)  # Each example is a task for three agents.


@briefly
@given(AMOUNTS, st.sampled_from(["${:,}", "{} USD", "$ {}"]))
def test_any_report_that_fits_gets_its_exact_total(coordinator, amounts, form):
    report = "\n".join(f"Day {n}: {form.format(each)}" for n, each in enumerate(amounts))
    assert Decimal(coordinator.send(report).data["total"]) == sum(amounts)


@briefly
@given(AMOUNTS, st.sampled_from(STRAYS), st.sampled_from(" \n"), st.integers(0, 12))
def test_a_stray_phrase_anywhere_never_changes_the_total(coordinator, amounts, stray, gap, place):
    words = [word for each in amounts for word in ("Taxi: ", f"${each}\n")]
    answer = coordinator.send("".join([*words[:place], gap, stray, gap, *words[place:]]))
    assert answer.state == "rejected" or Decimal(answer.data["total"]) == sum(amounts)


@pytest.fixture
def leading(monkeypatch):
    """Gives a coordinator in this process, whose team is at these URLs."""
    with bundled("coordinator") as agent:

        def lead(*urls):
            monkeypatch.setenv("COORDINATOR_AGENTS", " ".join(urls))
            return agent

        yield lead


def test_both_jobs_run_at_once_and_a_cancel_reaches_both(scripted, leading):
    team = [scripted(SendMessage=task("WORKING"), GetTask=task("WORKING")) for _ in range(2)]
    team[0].card["skills"][0]["id"] = "summarize"
    agent = leading(*(each.url for each in team))
    earlier_calls = calls_under_way()
    started = agent.send("Taxi: $5", wait=False)
    eventually(lambda: all("GetTask" in each.asked for each in team))
    agent.cancel(started)
    eventually(lambda: all("CancelTask" in each.asked for each in team))
    for each in team:
        each.replies["GetTask"] = task("CANCELED")
    eventually(lambda: calls_under_way() <= earlier_calls)


def test_the_agent_that_failed_is_named(scripted, leading, site):
    broken = scripted(SendMessage=task("FAILED", said="Out of beads"))
    failed = leading(f"{site.url}/summarizer", broken.url).send("Taxi: $5")
    assert failed.state == "failed"
    assert "Scripted could not do its part. The task failed: Out of beads" in failed.message


def test_an_agent_that_is_down_is_named(leading, site):
    down = f"http://127.0.0.1:{free_port()}"
    message = leading(f"{site.url}/summarizer", down).send("Taxi: $5").message
    assert "'sum'" in message
    assert down in message


def test_a_key_in_a_teammates_url_is_not_passed_on(leading, site):
    message = leading(f"{site.url}/nobody?code=SECRET").send("Taxi: $5").message
    assert "/nobody" in message and "SECRET" not in message


@pytest.mark.parametrize("agent", ["coordinator", "orchestrator"])
@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("one", ["Bearer one", None, None]),
        ("one, two", ["Bearer one", "Bearer two", None]),
        (",,three", [None, None, "Bearer three"]),
    ],
)
def test_each_origin_is_sent_only_its_own_token(
    scripted, model_server, monkeypatch, agent, tokens, expected
):
    first, second, third = team = [scripted(SendMessage=task("FAILED")) for _ in range(3)]
    first_again = f"{first.url.removeprefix('http://')}/other?a=b"
    urls = [first.url, first_again, second.url, first.url.upper(), third.url]
    monkeypatch.setenv("COORDINATOR_AGENTS", ",".join(urls))
    monkeypatch.setenv("COORDINATOR_TOKEN", tokens)
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url)
    with bundled(agent) as leader:
        leader.send("Taxi: $5")
    sent = [{headers["Authorization"] for headers in each.headers} for each in team]
    assert sent == [{each} for each in expected]


@pytest.mark.external
def test_a_full_task_limit_is_no_deadlock_and_the_coordinator_is_a_user_of_its_own(serve):
    secret, own = "a-long-enough-secret", "the-coordinators-secret"
    tokens = {"A2A_TOKENS": f"ada:{secret},coordinator:{own}", "COORDINATOR_TOKEN": own}
    server = serve("coordinator", "math", "summarizer", A2A_MAX_CONCURRENT_TASKS=1, **tokens)
    agent = discover(f"{server.url}/coordinator", bearer=secret)
    started = [agent.send(f"Taxi: ${number}", wait=False) for number in range(5)]
    totals = [list(agent.poll(each, timeout=60))[-1].task.data["total"] for each in started]
    assert totals == ["0", "1", "2", "3", "4"]
    assert not discover(f"{server.url}/math", bearer=secret).list()
