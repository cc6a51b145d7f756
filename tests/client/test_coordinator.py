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


@pytest.mark.parametrize(
    ("report", "total"),
    [
        ("Taxi $0.10, tip $0.20.", "0.3"),
        ("On 2026-03-14 at 10:30, 3 of us took flight BA117 for £1,204.50.", "1204.5"),
        ("March 3, 2026: taxi $12\r\n4 March 2026: 2 coffees $7.50\r\n5/3: bus $2", "21.5"),
        ("14.03.2026 Taxi 12,50 €\nHotel 1.200,00 EUR", "1212.5"),
        ("Taxi: 12 dollars. Lunch: USD 8. Total: $20.", "20"),
        ("- Taxi - $12\n- Lunch – $8\nSubtotal $20\nRefund: -$5\nGrand total: $15", "15"),
        ("1. Taxi $12\n2. Lunch $8 (invoice #4411)", "20"),
        ("Report for Q3 2026\nRoom 204 for 2 nights: $300", "300"),
        ("flights 420, hotel 310.50, meals 89", "819.5"),
        ("We spent 45 on a taxi and 30 on lunch for 3 people.", "75"),
        ("Room 204: 300.00", "300"),
        ("date,item,amount\n2026-03-01,Taxi,45.00\n2026-03-02,Bus,2.5", "47.5"),
        ("Taxi\t2\t45.00\nHotel    3    120.00", "165"),
        ("Ｔａｘｉ ￥１２００", "1200"),
        ("Expense report 2026\nEmployee: 1234\nAttendees: 4\nDinner for 4, $80", "80"),
        ("Taxi 12\nHotel 80 (2 nights)\nBus 3 paid in cash", "95"),
        ("\ufeffLunch $1\u200b2", "12"),
        ("Taxi $12 Mar 4\nBus $3.25 Mar 5", "15.25"),
        ("Per diem $50, paid by credit card", "50"),
        ("Taxi $5 due to rain", "5"),
        ("Gift for May $20\nFlowers for June 15 USD", "35"),
    ],
)
def test_only_the_amounts_are_totalled(coordinator, report, total):
    assert coordinator.send(report).raise_for_state().data["total"] == total


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("Hotel: 3 nights at $120", "price for each"),
        ("Coffee 2 x $4", "price for each"),
        ("Hotel $120/night", "price for each"),
        ("Taxi $12\nHotel €80", "mixes EUR and USD"),
        ("Taxi $12\nHotel CA$80", "mixes"),
        ("Taxi $12\nHotel 80", "80 with no currency"),
        ("Taxi $12, hotel 80", "80 with no currency"),
        ("Taxi $12\nLunch, twenty dollars", "full figures"),
        ("Hotel €1.250", "two ways"),
        ("Hotel 1 250 €", "two ways"),
        ("Hotel,2,120.00", "run together"),
        ("Taxi $12\nRefund $5", "negative"),
        ("Taxi $12\nHotel ($5)", "negative"),
        ("-$12 taxi", "bullet"),
        ("Stand $1.5k", "full figures"),
        ("Taxi $10-15", "full figures"),
        ("Dinner $60 including $10 tip", "repeat"),
        ("Taxi $5\nBus $2\nAmount due $7", "repeat"),
        ("Taxi $5\nBus $2\nSum: $7", "repeat"),
        ("Taxi $5\nBalance: $5", "repeat"),
        ("Room 204\nTaxi 12", "'Room 204' has 204 with no currency"),
        ("Taxi 12.50\nRoom 204", "'Room 204' has 204 with no currency"),
        ("Dinner for 4, taxi 12.50", "4 with no currency"),
        ("Invoice: 4411\nTaxi 12", "4411 with no currency"),
        ("Taxi 5.00\nDistance 12.50 km", "12.50 with no currency"),
        ("Taxi 5.00\nFlight at 10.30", "may be a time"),
        ("Taxi;2;45", "2 with no currency"),
        ("Taxi $5\nHotel 80 RUB", "80 with no currency"),
        ("Taxi 12 Mar 4", "two ways"),
        ("Hotel $2²", "two ways"),
        ("We met 3 people.", "no amounts"),
        pytest.param("$1 " * 40_000, "limit", id="too long"),
    ],
)
def test_what_reads_two_ways_is_refused_with_the_cause(coordinator, report, cause):
    refused = coordinator.send(report)
    assert refused.state == "rejected", refused.text
    assert cause in refused.message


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
