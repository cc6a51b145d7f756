"""The math agent under gunicorn. The cases are model-labelled."""

import pytest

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


def test_what_reads_two_ways_is_rejected_with_its_cause(math):
    assert "thousands separator" in refusal(math.send("1,000, 2,500"))


def test_a_data_part_picks_a_column_of_a_file(math):
    table = file_part("Item,Debit,Credit\nRent,$950.00,\nPay,,$2400.00\nTea,$4.00,", "a.csv")
    assert data(math.send([table, {"data": {"column": "debit"}}]))["sum"] == "954"


def test_an_expression_is_worked_out_with_no_skill_chosen(math):
    task = math.send("2*(3+4)")
    assert (text(task), data(task)) == ("The result is: 14", {"result": "14", "exact": True})


def test_a_skill_that_the_caller_chose_wins(math):
    assert "is arithmetic" in refusal(math.send("2*(3+4)", skill="sum"))
    assert text(math.send("5 + 3", skill="calculate")) == "The result is: 8"


@pytest.mark.parametrize("more", [{"data": [1]}, file_part("1", "a.txt")])
def test_an_expression_beside_other_parts_is_not_worked_out_without_them(math, more):
    assert "is arithmetic" in refusal(math.send([{"text": "2*3"}, more]))


def test_data_goes_in_and_comes_out_with_no_digit_lost(math):
    numbers = [9007199254740993, 0.1, "0.10000000000000000001", "a", None, True]
    assert data(math.send([{"data": {"numbers": numbers}}])) == {
        "numbers": ["9007199254740993", "0.1", "0.10000000000000000001"],
        "sum": "9007199254740993.20000000000000000001",
        "skipped": ["a", "null", "true"],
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
