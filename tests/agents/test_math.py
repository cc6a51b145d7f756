"""The math agent. The cases are model-labelled."""

import json
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flask_a2a import File, RemoteError
from support.bundled import bundled, refusal
from support.properties import seeded
from support.wire import VERSIONS, Caller, text

CASES = json.loads((Path(__file__).parent / "cases" / "math.json").read_bytes())["cases"]


@pytest.fixture(scope="module")
def math():
    with bundled("math") as agent:
        yield agent


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"])
def test_each_case_gets_its_answer(math, case):
    task = math.send(case["input"])
    if "ambiguous" in case:
        assert case["ambiguous"] in refusal(task) and "such as 1200, 4.5, -3" in task.message
    elif "text" in case:
        assert task.text == case["text"]
    else:
        assert f"The sum is: {case['sum']}" in task.text.splitlines()
        assert "names" not in case or f"Skipped: {case['names']}" in task.text


@pytest.mark.parametrize("version", VERSIONS)
def test_a_list_gets_the_same_two_lines_in_every_version(site, version):
    assert text(Caller(f"{site.url}/math", version).send(CASES[0]["input"])) == CASES[0]["text"]


@pytest.mark.parametrize(
    ("sent", "total", "skipped"),
    [
        ('["1", "2.5"]', "3.5", []),
        ("[\n  1,\n  2\n]\n", "3", []),
        ("\ufeffAmount\r1\r2", "3", []),
        ("1, 2\n3; 4\t5", "15", []),
        ("5 €; 10 €", "15", []),
        ("-$5, $-5, $ 20", "10", []),
        ("1e3, .5, 007.", "1007.5", []),
        ("4, 50%, 1/2, 12:30, (5), 1'234, 1½", "4", ["50%", "1/2", "12:30", "(5)", "1'234", "1½"]),
    ],
)
def test_a_list_is_read_as_people_write_it(math, sent, total, skipped):
    assert math.send(sent).data.items() >= {"sum": total, "skipped": skipped}.items()


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ("Add these 3 numbers: 10, 20, 45", "'Add these 3 numbers: 10' is a phrase"),
        ("What is 15% of 80?", "phrase"),
        ("Rent $950, food $320 for 2 weeks", "'Rent $950' is a phrase"),
        ("100 less 20", "phrase"),
        ("1\n- 5", "'- 5' is a phrase"),
        ("1, 5 kg", "'5 kg' is a phrase"),
        *((sent, "thousands") for sent in ("1,234", "1 234", "1\u202f234", "100,000", "1.234,5")),
        ("1,5\n2,5", "'1,5' may hold a decimal comma"),
        ("€12,50", "decimal comma"),
        ("120,500.50", "thousands"),
        ("1. 10\n2. 20", "'1. 10' is a phrase"),
        ('{"numbers":[1,2,3]}', "such as 1200, 4.5, -3"),
        ("2023\t100\n2024\t150", "table agent"),
        ("$5, 10", "'$5' and '10' differ in currency"),
        ("$5, €10", "currency"),
        ("OrderID,Amount\n1001,10\n1002,20", "table agent"),
        ("Sales\n\nYear\tSales\n2023\t100", "table agent"),
        ('ID, Note, Amount\n9001, "Rent, March", 200', "table agent"),
        ("3kg, 4kg", "no number in '3kg, 4kg'"),
        ("2026-10-15", "no number"),
        ("12/25/26", "no number"),
        (" \n", "nothing to add"),
        *((sent, "1000 digits") for sent in ("9" * 1001, f"1e{'9' * 20}", "1e900, 1e-900")),
        ("1 " * 2_500_001, "5,000,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_what_does_not_fit_the_rule_is_refused_with_its_cause(math, sent, words):
    assert words in refusal(math.send(sent))


def test_a_note_beside_a_file_is_not_added(math):
    task = math.send("Total my expenses for 2026", files=[File("10\n20", "a.csv")])
    assert "'Total my expenses for 2026' is a phrase" in refusal(task)


def test_data_goes_in_and_comes_out_with_no_digit_lost(math):
    numbers = [9007199254740993, 0.1, "0.10000000000000000001", "a", None, True, "1,5", [2]]
    assert math.send(data={"numbers": numbers}).data == {
        "numbers": ["9007199254740993", "0.1", "0.10000000000000000001"],
        "sum": "9007199254740993.20000000000000000001",
        "skipped": ["a", "null", "true", "1,5", "[2]"],
    }


@pytest.mark.parametrize("data", [{"values": [1]}, {"numbers": 1}, {"numbers": [1], "column": "A"}])
def test_other_data_is_refused_with_the_form(math, data):
    assert '{"numbers": [' in refusal(math.send(data=data))


def test_text_data_and_files_are_added_together(math):
    files = [File("\ufeff100\r\n", "a.csv"), File("1000", "b.txt")]
    assert math.send("1", data=[10], files=files).data["sum"] == "1111"


def test_a_file_that_is_not_text_is_refused(math):
    assert "UTF-8" in refusal(math.send(files=[File("1\n2".encode("utf-16"), "a.csv")]))
    with pytest.raises(RemoteError, match="text/"):
        math.send(files=[File(b"PK", "a.xlsx")])


def test_a_long_list_is_cut_short_in_the_text_and_whole_in_the_data(math):
    task = math.send(", ".join(f"{n}, x{n}" for n in range(5000)))
    found, total, skipped = task.text.splitlines()
    assert found.startswith("Found 5000 valid numbers: [0, 1, ") and found.endswith("…]")
    assert total == "The sum is: 12497500" and skipped.endswith("…") and len(task.text) < 2100
    assert len(task.data["numbers"]) == len(task.data["skipped"]) == 5000


NUMBERS = st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=12)
SEPARATORS = st.sampled_from([", ", "; ", ";", "\n", "\r\n", " ,  "])
STRAYS = ["for 2 weeks", "about 15", "15% of 80", "Total: 30", "3kg", "1,234", "2,5", "$4", "x"]


@seeded
@given(NUMBERS, SEPARATORS, st.sampled_from(["{}", "{} €", '"{}"']))
def test_any_list_that_fits_gets_its_exact_sum(math, numbers, separator, form):
    task = math.send(separator.join(map(form.format, numbers)))
    assert Decimal(task.data["sum"]) == sum(numbers) and task.data["skipped"] == []


@seeded
@given(NUMBERS, SEPARATORS, st.sampled_from(STRAYS), st.integers(0, 12))
def test_a_stray_item_never_changes_the_sum_of_a_list(math, numbers, separator, stray, place):
    task = math.send(separator.join(map(str, [*numbers[:place], stray, *numbers[place:], 0, 0])))
    if stray in ("3kg", "x"):
        assert Decimal(task.data["sum"]) == sum(numbers)
        assert ("Skipped: 3kg" in task.text) == (stray == "3kg")
    else:
        assert refusal(task)


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("2*(3+4)", "14"),
        ("5 + 3", "8"),
        ("5-3", "2"),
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
def test_an_expression_is_worked_out_exactly_with_no_skill_chosen(math, expression, result):
    task = math.send(expression)
    assert (task.text, task.data) == (f"The result is: {result}", {"result": result, "exact": True})


def test_calculate_says_when_it_has_rounded(math):
    task = math.send("2 / 3")
    assert task.text == "The result is about: 0.666666666666667" and task.data["exact"] is False


CANNOT_CALCULATE = {
    "Division by zero": ["1/0", "1 % (2 - 2)", "0 ** -1"],
    "1000 digits": ["9**9**9", "0.5 ** 10**9", "1e999999999", "1e600 * 1e600", "2 ** 1e999"],
    "1000 characters": ["1+" * 500 + "1"],
    "fractional power": ["(10**20 + 4 ** 0.5) - 10**20", "(-8) ** (1/3)"],
    "percentage": ["200 * 10% + 5", "200 * 10%"],
    "such as 2.5 * (3 + 4)": [
        *["1,000 * 2", "(1+2", "007+1", "2(3)", "1 000 * 2", "2 +", "sqrt(4)", "open('x')"],
        *["1 # 2", "7 // 2", "()", "...", "1 .e", "True", "1j", "(" * 400 + "1" + ")" * 400],
        "-" * 999 + "1",
    ],
}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [(sent, cause) for cause, kind in CANNOT_CALCULATE.items() for sent in kind],
    ids=lambda value: value[:20],
)
def test_calculate_refuses_with_the_cause(math, expression, cause):
    assert cause in refusal(math.send(expression, skill="calculate"))


def test_a_skill_that_the_caller_chose_wins(math):
    assert "no number" in refusal(math.send("2*(3+4)", skill="sum"))
    assert math.send("5", skill="calculate").text == "The result is: 5"


def test_an_expression_beside_other_parts_is_not_worked_out_without_them(math):
    assert math.send("2*3", data=[1]).text.endswith("The sum is: 1\nSkipped: 2*3")
