"""The math agent under gunicorn. The cases are model-labelled."""

import time
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_tests.parts import data, file_part
from support.wire import VERSIONS, Caller, Refused, said, state, text


@pytest.fixture(scope="module")
def math(site):
    return Caller(f"{site}/math")


def refusal(task):
    assert state(task) == "rejected", task
    return said(task)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        ("5,6,6,3,2,3,a,b,c", "Found 6 valid numbers: [5, 6, 6, 3, 2, 3]\nThe sum is: 25"),
        ("10,20,30", "Found 3 valid numbers: [10, 20, 30]\nThe sum is: 60"),
        ("1, 2, 3", "Found 3 valid numbers: [1, 2, 3]\nThe sum is: 6"),
        ("1,2,3,4,5", "Found 5 valid numbers: [1, 2, 3, 4, 5]\nThe sum is: 15"),
        ("5018, 1, 5, 6 ,a,b,c", "Found 4 valid numbers: [5018, 1, 5, 6]\nThe sum is: 5030"),
        ("a,b,c", "Found 0 valid numbers: []\nThe sum is: 0"),
    ],
)
def test_a_list_gets_the_same_two_lines_in_every_version(site, version, sent, answer):
    assert text(Caller(f"{site}/math", version).send(sent)) == answer


SUMS = {
    "10,-4": "6",
    "0.1, 0.2": "0.3",
    "1.50, 2.50": "4",
    "123456789012345678901234567890123,1": "123456789012345678901234567890124",
    "1e30, 1e-30": "1000000000000000000000000000000.000000000000000000000000000001",
    "1\r\n2\r\n\r\n3\r\n": "6",
    "1\r2\u20283": "6",
    "1;2;3": "6",
    "1\t2 3|4\u00a05": "15",
    "5 + 3+1": "9",
    "please add 5, 6 and 7.": "18",
    "Numbers:5 & 6. Thanks!": "11",
    "100,200": "300",
    "add 5,6": "11",
    "10,20,30,100": "160",
    "10 20 300": "330",
    "１２，３": "15",
    "٣٫٥، ٤": "7.5",
    "१२、३。": "15",
    "−4, –3, ＋1": "-6",
    "\u200e-4, \ufeff5": "1",
    "1,nan,inf,2": "3",
    "x = [1_000, 2.5e3, -.5, 1E+2]": "3599.5",
    "[[1,2],[3,400]]": "406",
    "sum((1, 2, 3))": "6",
    "{'a': 1, 'b': '2'}": "3",
    "- 5\n- 3": "8",
    "• 5\n• -3": "2",
    "| a | b |\n|---|---|\n| 1 | 2 |": "3",
    "Amount\n\n1\n2\n": "3",
    "rent 2000\nfood 300": "2300",
    "x = [1, 2,\n     3, 4]": "10",
    "add 2000 and 5\nthanks": "2005",
    "1,2,3\n4,5,6": "21",
    "add 5 to 10": "15",
    "Jan 5\nFeb 6": "11",
    "marks 5; 6": "11",
    "Product,Average\nTea,2\nCake,3": "5",
    "Rent: 950\nGreen tea, 2.5\nRefund;-1": "951.5",
    "width,height\n1,5\n2,500": "508",
}


@pytest.mark.parametrize(("sent", "total"), SUMS.items())
def test_a_list_is_added_however_it_was_typed(math, sent, total):
    assert text(math.send(sent)).splitlines()[1:] == [f"The sum is: {total}"]


@pytest.mark.parametrize(
    "item", ["3kg", "²", "½", "$3", "50%", "1/2", "12:30", "2024-01-05", "1.2.3", "0x1F", "Q1"]
)
def test_an_item_with_a_digit_that_is_no_number_is_named(math, item):
    task = math.send(f"4, {item}, 5")
    assert text(task) == f"Found 2 valid numbers: [4, 5]\nThe sum is: 9\nSkipped: {item}"
    assert data(task) == {"numbers": ["4", "5"], "sum": "9", "skipped": [item]}


def test_such_an_item_is_named_on_the_first_line_too(math):
    assert data(math.send("½\n1\n2"))["skipped"] == ["½"]


@pytest.mark.parametrize("date", ["5 Jan 2024", "January 5, 2024", "5 marzo 2024"])
def test_a_date_in_words_is_not_added(math, date):
    answer = data(math.send(f"{date}\t4\n{date}\t5"))
    assert (answer["sum"], len(answer["skipped"])) == ("9", 2)


TWO_WAYS = {
    "thousands separator": [
        *["1,000, 2,500", "1,234", "1,234,567", "100,200.5", "1,00,000", "1,23,456; 5", "$1,200"],
        *["1 000", "1\u202f234, 5", "1'234", "100,200\n300,400", 'a,b\nx,"1,234"', "１，０００"],
    ],
    "decimal comma": ["1,5;2,5", "1,5 2,5", "1,5\n2,5", "1.234,56", "0,5", "1,05", "12,50 €"],
    "calculate": [
        *["2*(3+4)", "5 - 3", "5-3", "what is 10/2?", "2 ** 3", "2^3", "2 x 3", "7 % 2"],
        *["2(3+4)", "-(3+4)", "(1+2)(3+4)", "(5-3)+2", "6 divided by 2", "5 − 3"],
        *["subtract 3 from 10", "multiply 3 and 4", "the product of 2, 3", "average of 1,2,3"],
        *["sqrt(16)", "max([1, 2])", "the square root of 9", "3 squared + 1"],
    ],
    "in full": [
        *["2 million, 3", "1.5 Billion\n2", "the sum of 1 to 10", "from 1 through 5"],
        *["1, 2, ..., 10", "1 + 2 + … + 100", "sum(range(1, 10))"],
    ],
    "negative number": ["5\n- 3", "1, (5), 2", "1\n5-\n2", "5 minus 3", "minus 5 3", "5,3-"],
    "only what is to be added": [
        "1. 5\n2. 7",
        "Week 3\n10\n20",
        "Sales 2024\n\nAmount\n10",
        "10\n20\nTotal\t30",
        "Tea,2\nCake,3\nTotal,5",
        "1 + 2 = 3",
        "Jan 5\t4\nFeb 6\t3",
        "5 March;4\n6 March;3",
    ],
}


@pytest.mark.parametrize(
    ("sent", "cause"), [(sent, cause) for cause, kind in TWO_WAYS.items() for sent in kind]
)
def test_what_reads_two_ways_is_rejected_with_its_cause(math, sent, cause):
    assert cause in refusal(math.send(sent))


def test_a_refusal_names_the_value_and_its_line(math):
    assert refusal(math.send("\n7\n1,250.75\n8")).startswith("'1,250.75' on line 3 ")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(-(10**40), 10**40), st.integers(0, 25)), min_size=1),
    st.sampled_from([", ", ";", "\n", "\r\n\r\n", "\t", " and ", " | ", "、"]),
    st.sampled_from(["0123456789", "０１２３４５６７８９", "٠١٢٣٤٥٦٧٨٩", "०१२३४५६७८९"]),
)
def test_the_sum_agrees_with_exact_arithmetic(math, scaled, separator, digits):
    def typed(units, places):
        whole, rest = divmod(abs(units), 10**places)
        return f"{'-' * (units < 0)}{whole}" + f".{rest:0{places}}" * bool(places)

    sent = separator.join(typed(*each) for each in scaled)
    answer = data(math.send(sent.translate(str.maketrans("0123456789", digits))))
    expected = [Fraction(units, 10**places) for units, places in scaled]
    assert list(map(Fraction, answer["numbers"])) == expected
    assert Fraction(answer["sum"]) == sum(expected)


def test_data_goes_in_and_comes_out_with_no_digit_lost(math):
    numbers = [9007199254740993, 0.1, "0.10000000000000000001", "a", None, True]
    assert data(math.send([{"data": {"numbers": numbers}}])) == {
        "numbers": ["9007199254740993", "0.1", "0.10000000000000000001"],
        "sum": "9007199254740993.20000000000000000001",
        "skipped": [],
    }


def test_text_data_and_files_are_added_together(math):
    table = '\ufeffitem,price,count\r\n"Tea, green",2.5,100\r\n,,\r\nCake,-1,2\r\n'
    parts = [{"text": "1"}, {"data": [10]}, file_part(table, "a.csv"), file_part("1000", "b.txt")]
    assert data(math.send(parts))["sum"] == "1114.5"


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"data": {"values": [1]}}, '{"numbers": ['),
        ({"data": {"numbers": ["1,5"]}}, "decimal comma"),
        ({"url": "http://127.0.0.1:1/a.csv", "mediaType": "text/csv"}, "inline"),
        (file_part("1\n2".encode("utf-16"), "a.csv"), "UTF-8"),
        (file_part("\n", "a.csv"), "nothing to add"),
        ({"text": "9" * 1001}, "1000 digits"),
        ({"text": "1e99999999999999999999"}, "1000 digits"),
        ({"text": "1e900, 1e-900"}, "1000 digits"),
        ({"text": "1 " * 2_500_001}, "5,000,000 characters"),
    ],
)
def test_what_cannot_be_added_is_rejected_with_its_cause(math, part, cause):
    assert cause in refusal(math.send([part]))


def test_a_spreadsheet_file_is_refused_with_the_types_that_are_taken(math):
    with pytest.raises(Refused, match="text/"):
        math.send([file_part(b"PK", "a.xlsx")])


@pytest.mark.parametrize(
    "unit", ["123.45, ", "1,", "111 ", "1-", "(", " ", "a,", "\n", "2024 a", "a,1\n"]
)
def test_time_grows_in_proportion_to_the_list(math, unit):
    """Anything quadratic would take minutes on these."""
    started = time.monotonic()
    task = math.send(f"7\n{unit * 100_000}!")
    assert state(task) in ("completed", "rejected")
    assert time.monotonic() - started < 15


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
def test_calculate_is_exact(math, expression, result):
    task = math.send(expression, skill="calculate")
    assert text(task) == f"The result is: {result}"
    assert data(task) == {"result": result, "exact": True}


@pytest.mark.parametrize(
    ("expression", "result"), [("2 / 3", "0.666666666666667"), ("2 ** 0.5", "1.4142135623731")]
)
def test_calculate_says_when_it_has_rounded(math, expression, result):
    task = math.send(expression, skill="calculate")
    assert text(task) == f"The result is about: {result}"
    assert data(task) == {"result": result, "exact": False}


CANNOT_CALCULATE = {
    "Division by zero": ["1/0", "1 % (2 - 2)", "0 ** -1"],
    "1000 digits": ["9**9**9", "0.5 ** 10**9", "1e999999999", "1e600 * 1e600", "(2**0.5) ** 9999"],
    "1000 characters": ["1+" * 500 + "1"],
    "no real result": ["(-8) ** 0.5"],
    "percentage": ["200 * 10% + 5"],
    "parentheses": [
        *["open('x')", "1 # 2", "1,000 * 2", "7 // 2", "2 +", "2(3)", "()", "...", "1 .e", "e"],
        *["(" * 400 + "1" + ")" * 400, "-" * 999 + "1"],
    ],
}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [(sent, cause) for cause, kind in CANNOT_CALCULATE.items() for sent in kind],
    ids=lambda value: value[:20],
)
def test_calculate_refuses_with_the_cause(math, expression, cause):
    assert cause in refusal(math.send(expression, skill="calculate"))


@pytest.mark.parametrize("gap", [",", " "])
def test_a_long_run_is_a_list_unless_it_holds_a_thousand(math, gap):
    run = gap.join(map(str, range(100, 1000)))
    assert text(math.send(run)).endswith("The sum is: 494550")
    assert "thousands separator" in said(math.send(f"{run}{gap}1{gap}000"))
