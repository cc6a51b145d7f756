"""Working out an expression. The cases are model-labelled."""

import pytest

from flask_a2a import Rejected
from flask_a2a.samples.arithmetic import is_expression, work_out


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("2*(3+4)", "14"),
        ("5 - 3", "2"),
        ("0.1 + 0.2", "0.3"),
        ("1 / 3 * 3", "1"),
        ("-7 % 3", "2"),
        ("-2 ** 2", "-4"),
        ("2 ** -3", "0.125"),
        ("2 ^ 100", "1267650600228229401496703205376"),
        ("0.10000000000000000001 * 10", "1.0000000000000000001"),
        ("What is ６ × 7 ÷ 2?", "21"),
    ],
)
def test_calculate_is_exact(expression, result):
    words, data = work_out(expression)
    assert words == f"The result is: {result}"
    assert data == {"result": result, "exact": True}


@pytest.mark.parametrize(
    ("expression", "result"), [("2 / 3", "0.666666666666667"), ("2 ** 0.5", "1.4142135623731")]
)
def test_calculate_says_when_it_has_rounded(expression, result):
    words, data = work_out(expression)
    assert words == f"The result is about: {result}"
    assert data == {"result": result, "exact": False}


CANNOT_CALCULATE = {
    "Division by zero": ["1/0", "1 % (2 - 2)", "0 ** -1"],
    "1000 digits": ["9**9**9", "0.5 ** 10**9", "1e999999999", "1e600 * 1e600", "(2**0.5) ** 9999"],
    "1000 characters": ["1+" * 500 + "1"],
    "no real result": ["(-8) ** 0.5"],
    "percentage": ["200 * 10% + 5", "200 * 10%"],
    "thousands separator": ["1,000 * 2", "2 * 1,5"],
    "never closed": ["(1+2", "((3)"],
    "never opened": ["1+2)", "1) + (2"],
    "leading zero": ["007+1", "2 * 05"],
    "needs an operator": ["2(3)", "(1)(2)", "1 000 * 2"],
    "needs a number": ["2 +", "(2 *) + 1"],
    "'sqrt' is not arithmetic": ["sqrt(4)"],
    "parentheses": [
        *["open('x')", "1 # 2", "7 // 2", "2 +", "2(3)", "()", "...", "1 .e", "e"],
        *["(" * 400 + "1" + ")" * 400, "-" * 999 + "1"],
    ],
}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [(sent, cause) for cause, kind in CANNOT_CALCULATE.items() for sent in kind],
    ids=lambda value: value[:20],
)
def test_calculate_refuses_with_the_cause(expression, cause):
    with pytest.raises(Rejected) as refused:
        work_out(expression)
    assert cause in str(refused.value)


@pytest.mark.parametrize(
    "text", ["2*(3+4)", "5 - 3", "5-3", "What is 10/2?", "2^3", "7 % 2", "-(3+4)", "1,000 * 2"]
)
def test_arithmetic_that_does_more_than_add_is_an_expression(text):
    assert is_expression(text)


@pytest.mark.parametrize(
    "text",
    [
        *["", "5", "5 + 3", "10 -4", "10,-4", "1,2,1/2", "4, 1/2, 5", "1/2 3", "1e-3", "50%"],
        *["2026-10-15", "12/25/2026", "5\n-3*2", "rent 2*3", "1+" * 500 + "2*3"],
    ],
    ids=lambda text: text[:20],
)
def test_a_list_or_a_date_is_no_expression(text):
    assert not is_expression(text)
