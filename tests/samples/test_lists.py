"""Adding up a typed list, or a JSON list. The cases are model-labelled."""

import time
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flask_a2a import Rejected
from flask_a2a.samples._rules import OVERLAP, WINDOW
from flask_a2a.samples.numbers import add_up
from samples.adding import data, refusal, words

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
    "Rent,2000\nFood,300": "2300",
    "Please add:\n1,2,3\n4,5,6": "21",
    "Hi, add these:\n5, 6 and 7": "18",
    "add 5, 6\nand 7, 8": "26",
    "5\n6\nand,also\n7,8,9": "35",
}


@pytest.mark.parametrize(("sent", "total"), SUMS.items())
def test_a_list_is_added_however_it_was_typed(sent, total):
    assert words(sent).splitlines()[1:] == [f"The sum is: {total}"]


@pytest.mark.parametrize(
    "item", ["3kg", "²", "½", "$3", "50%", "1/2", "12:30", "2024-01-05", "1.2.3", "0x1F", "Q1"]
)
def test_an_item_with_a_digit_that_is_no_number_is_named(item):
    text, answer = add_up(f"4, {item}, 5")
    assert text == f"Found 2 valid numbers: [4, 5]\nThe sum is: 9\nSkipped: {item}"
    assert answer == {"numbers": ["4", "5"], "sum": "9", "skipped": [item]}


def test_such_an_item_is_named_on_the_first_line_too():
    assert data("½\n1\n2")["skipped"] == ["½"]


@pytest.mark.parametrize("date", ["5 Jan 2024", "January 5, 2024", "5 marzo 2024"])
def test_a_date_in_words_is_not_added(date):
    answer = data(f"{date}\t4\n{date}\t5")
    assert (answer["sum"], len(answer["skipped"])) == ("9", 2)


TWO_WAYS = {
    "thousands separator": [
        *["1,000, 2,500", "1,234", "1,234,567", "100,200.5", "1,00,000", "1,23,456; 5", "$1,200"],
        *["1 000", "1\u202f234, 5", "1'234", "100,200\n300,400", 'a,b\nx,"1,234"', "１，０００"],
        *["US$1,200, US$5", "Amounts\n1,000\n2,500"],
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
    "negative number": [
        "5\n- 3",
        "1, (5), 2",
        "1\n5-\n2",
        "5 minus 3",
        "minus 5 3",
        "5,3-",
        "($5), $3",
    ],
    "only what is to be added": [
        "1. 5\n2. 7",
        "Week 3\n10\n20",
        "Sales 2024\n\nAmount\n10",
        "10\n20\nTotal\t30",
        "Tea,2\nCake,3\nTotal,5",
        "Rent: 950\nFood: 210\nMonthly total: 1160",
        "Tea $5\nCab $6\nTotal $11",
        "1 + 2 = 3",
        "Jan 5\t4\nFeb 6\t3",
        "5 March;4\n6 March;3",
    ],
}


@pytest.mark.parametrize(
    ("sent", "cause"), [(sent, cause) for cause, kind in TWO_WAYS.items() for sent in kind]
)
def test_what_reads_two_ways_is_rejected_with_its_cause(sent, cause):
    assert cause in refusal(sent)


def test_a_refusal_names_the_value_and_its_line():
    assert refusal("\n7\n1,250.75\n8").startswith("'1,250.75' on line 3 ")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(-(10**40), 10**40), st.integers(0, 25)), min_size=1),
    st.sampled_from([", ", ";", "\n", "\r\n\r\n", "\t", " and ", " | ", "、"]),
    st.sampled_from(["0123456789", "０１２３４５６７８９", "٠١٢٣٤٥٦٧٨٩", "०१२३४५६७८९"]),
)
def test_the_sum_agrees_with_exact_arithmetic(scaled, separator, digits):
    def typed(units, places):
        whole, rest = divmod(abs(units), 10**places)
        return f"{'-' * (units < 0)}{whole}" + f".{rest:0{places}}" * bool(places)

    sent = separator.join(typed(*each) for each in scaled)
    answer = data(sent.translate(str.maketrans("0123456789", digits)))
    expected = [Fraction(units, 10**places) for units, places in scaled]
    assert list(map(Fraction, answer["numbers"])) == expected
    assert Fraction(answer["sum"]) == sum(expected)


@pytest.mark.parametrize(
    "unit", ["123.45, ", "1,", "111 ", "1-", "(", " ", "a,", "\n", "2024 a", "a,1\n"]
)
def test_time_grows_in_proportion_to_the_list(unit):
    """Anything quadratic would take minutes on these."""
    started = time.process_time()
    with suppress(Rejected):
        add_up(f"7\n{unit * 100_000}!")
    assert time.process_time() - started < 15


@pytest.mark.parametrize("gap", [",", " "])
def test_a_long_run_is_a_list_unless_it_holds_a_thousand(gap):
    run = gap.join(map(str, range(100, 1000)))
    assert words(run).endswith("The sum is: 494550")
    assert "thousands separator" in refusal(f"{run}{gap}1{gap}000")


@pytest.mark.parametrize("edge", [WINDOW, WINDOW + OVERLAP])
def test_a_long_list_reads_the_same_where_a_search_window_ends(edge):
    for shift in range(8):
        start = "x" * (edge - shift) + " "
        assert "thousands separator" in refusal(f"{start}1,234; 5")
        assert data(f"{start}1,2,3; 5")["sum"] == "11"


@pytest.mark.parametrize(
    ("sent", "total", "unit"),
    [
        ("$5, $10, $20", "35", "USD"),
        ("Tea €2.50\nRefund -€1", "1.5", "EUR"),
        ("$5 and 10 dollars, on 2026-01-05", "15", "USD"),
        ("5£; 6 GBP", "11", "GBP"),
    ],
)
def test_money_counts_if_every_number_has_the_same_currency(sent, total, unit):
    assert (data(sent)["sum"], data(sent)["unit"]) == (total, unit)


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ("$5, €10", "mixes EUR and USD"),
        ("5 USD, 10 EUR", "mixes EUR and USD"),
        ("$5, 3kg", "every number has the same currency"),
        ("3kg, 4kg", "all was skipped: '3kg', '4kg'"),
        ("2026-01-05, 12:30", "all was skipped"),
    ],
)
def test_when_no_number_counts_the_answer_is_a_refusal_and_not_zero(sent, cause):
    assert cause in refusal(sent)


def test_each_item_of_a_json_list_that_is_left_out_is_named():
    answer = data(data={"numbers": [1, None, "x", "", [2, False], "3kg"]})
    assert (answer["sum"], answer["skipped"]) == ("3", ["3kg", "null", "x", '""', "false"])
    assert "all was skipped: 'null'" in refusal(data=[None])
    assert data(data=[])["sum"] == "0"


@pytest.mark.parametrize("layout", ["[~]", '{"numbers":[~]}', "\ufeff[\n~\n]\n"])
def test_json_that_comes_as_text_names_what_is_left_out_as_data_does(layout):
    answer = data(layout.replace("~", '1, null, "x", "n/a", 2'))
    assert (answer["sum"], answer["skipped"]) == ("3", ["null", "x", "n/a"])
    assert data(data=[1, None, "x", "n/a", 2]) == answer


@pytest.mark.parametrize("gap", ["\n", ", "])
@pytest.mark.parametrize("mark", ["#REF!", "#NAME?", "#N/A", "n/a", "null"])
def test_a_mark_for_a_missing_value_is_named(mark, gap):
    assert words(gap.join(["4", mark, "5"])).endswith(f"The sum is: 9\nSkipped: {mark}")


@pytest.mark.parametrize("depth", [500, 100_000])
def test_deeply_nested_json_is_still_added(depth):
    assert data(f"{'[' * depth}1, null, 2{']' * depth}")["skipped"] == ["null"]
