import signal
import sys

import pytest

from flask_a2a import discover
from support.bundled import bundled
from support.servers import ROOT, Process, answers, free_port


@pytest.fixture(scope="module")
def refund():
    with bundled("refund") as agent:
        yield agent


def test_a_no_refunds_nothing(refund):
    asked = refund.send(" b2\n")
    assert asked.message == "Refund $140.00 on B2?"
    refused = refund.send("no", task=asked)
    assert (refused.state, refused.message) == ("rejected", "Nothing was refunded.")


@pytest.mark.parametrize("sent", ["C3", "Do not refund A1", "yes"])
def test_anything_but_an_orders_id_is_refused(refund, sent):
    task = refund.send(sent)
    assert task.state == "rejected" and "A1 and B2" in task.message


@pytest.mark.external
def test_stopped_while_it_waits_for_the_bank_it_completes_and_pays_once(tmp_path):
    port, source = free_port(), (ROOT / "agents" / "refund_agent.py").read_text()
    (tmp_path / "refund_agent.py").write_text(source.replace("5009", str(port)))
    command, url = [sys.executable, "refund_agent.py"], f"http://127.0.0.1:{port}"
    with Process(tmp_path, command) as first:
        first.wait_until(lambda: answers(url))
        asked = (agent := discover(url)).send("A1")
        next(each for each in agent.stream("yes", task=asked) if "bank" in each.message)
        first.signal_group(signal.SIGINT)
        first.process.wait(30)
    with Process(tmp_path, command) as second:
        second.wait_until(lambda: answers(url))
        done = list(agent.subscribe(asked))[-1].task
    assert done.text.startswith("Refunded $25.00 on A1") and "nothing real" in done.text
    assert [each.log.count("Pretending to pay") for each in (first, second)] == [1, 0]
