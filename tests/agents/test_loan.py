import tracemalloc

import pytest

from support.bundled import bundled


@pytest.fixture(scope="module")
def loan():
    with bundled("loan") as agent:
        yield agent


@pytest.mark.parametrize("amount", ["200.000", "200.500", "1.234"])
def test_an_amount_that_may_hold_a_thousands_separator_is_asked_for_again(loan, amount):
    asked = loan.send(f"amount={amount} rate=4.5")
    assert asked.state == "input-required" and "not a valid amount" in asked.message
    assert loan.send("200000", task=asked).data["monthly"] == "1013.37"


def test_a_zero_with_a_huge_exponent_is_not_written_out(loan):
    tracemalloc.start()
    try:
        task = loan.send("amount=360 rate=0e-99999999")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
    assert task.text == "360 at 0% over 30 years is 1.00 a month."
