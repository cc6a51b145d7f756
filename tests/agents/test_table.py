"""The table agent. The cases are model-labelled, and LibreOffice Calc 7.4 wrote the exports."""

import csv
import io
import json
import time
import tracemalloc
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flask_a2a import File
from support.bundled import bundled, refusal
from support.properties import seeded

HERE = Path(__file__).parent
CASES = json.loads((HERE / "cases" / "table.json").read_bytes())["cases"]
SALES = "Year,Sales\n2023,100\n2024,150\n"


@pytest.fixture(scope="module")
def table():
    with bundled("table") as agent:
        yield agent


def attached(content):
    return {"files": [File(content, "a.csv")]}


def first_line(task):
    return task.raise_for_state().text.splitlines()[0]


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"][:50])
@pytest.mark.parametrize("way", ["attached", "pasted"])
def test_each_case_gets_its_answer(table, case, way):
    task = table.send(case["input"]) if way == "pasted" else table.send(**attached(case["input"]))
    if "column" in case:
        assert task.state == "input-required" and "Which column" in task.message
        task = table.send(case["column"], task=task)
    if "refused" in case:
        assert case["refused"] in refusal(task)
    else:
        assert first_line(task) == f"The sum is: {case['sum']}"


@pytest.mark.parametrize("path", sorted(HERE.glob("exports/*.csv")), ids=lambda path: path.stem)
def test_a_spreadsheet_gives_one_sum_in_any_locale(table, path):
    assert table.send(**attached(path.read_bytes())).data == {"sum": "1983.49", "column": "Amount"}


@pytest.mark.parametrize(
    ("sent", "total"),
    [
        ("Amount\n1,200.50\n3", "1203.5"),
        ("Betrag\n4,50\n15,50", "20"),
        ('Item, Amount\nTea, 4\nDesk, "1,200.00"', "1204"),
        ("Costs, March\nBy Ann, Lisbon\nItem;Amount\nTea;4,50\nCab;15,75", "20.25"),
        ("2026 costs, by day\nDate,Item,Amount\n2026-03-01,Tea,4", "4"),
        ("Item,Amount,Date\nBus 45,4,2026-03-01", "4"),
        ('Item,Note,Amount\nA,"paid\n",5\n' + "Tea,late,1\n" * 13_000, "13005"),
        ("sep=;\nItem;Amount\nTea;4", "4"),
        ("Tags,Amount\na;b;c,5\n4;5;6,7", "12"),
        ("Item,Amount,Note\nFood\nTea,4\nCab,,lost\nBus,−1,\nEnd of list", "3"),
        ('Item,Amount\n"Tea\nand cake",4', "4"),
        ("Item;Amount\nDesk;1.200\nHouse;1.200.000", "1201200"),
        ("Item;Litres\nOil;0,500\nMilk;1,250", "1.75"),
        ("Item,Amount\nA,1\nB,2\nC,3\nD,4", "10"),
        (f"Item,Amount\nA,{'1' * 40}\nB,0.1", f"{'1' * 40}.1"),
    ],
    ids=lambda value: value[:40],
)
def test_a_table_is_read_as_people_save_it(table, sent, total):
    assert first_line(table.send(sent)) == f"The sum is: {total}"


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ("Item,Amount\nCab,about 15\nBus,2", "'Cab | about 15' on line 2"),
        ("Item,Amount\nTea,4\nCab,n/a", "'n/a'"),
        ("Item,Amount\nTea,4\nCab,5%", "'5%'"),
        ("Item,Amount\nTea,4\nCab,5-", "'5-'"),
        ("Item;Amount\nTea;4,50\nCab;15.50", "'15.50'. Write a number such as 1.234,50"),
        ("Item,Amount\nTea,4\nDesk,1,200.00", "line 3 has more cells"),
        ('Item,Amount\nTea,4\n"Cab,5\nBus,2', "not CSV"),
        ('Item,Amount\nDesk,"$1,200"', "thousands separator"),
        ("Item,Amount\nGrand TOTAL,9\nTea,4\nCab,5", "Grand TOTAL"),
        ("Posten;Betrag\nTee;4\nTaxi;5\nAusgaben;9", "'Ausgaben | 9' on line 4 equals the sum"),
        ("Item,Amount\nTea,4\nCab,5\n,9\nBus,2", "line 4 has no label"),
        ("Item,Amount\nAll,25\nTea,10\nCab,15", "'All | 25' on line 2 equals the sum"),
        ("Item,Amount\nDesk,1200 USD,paid\nCab,5", "line 2 has more cells"),
        ("2026\nItem,Amount\nTea,4", "no cell that is a number above the header"),
        ("Tea,4\nCab,5", "header"),
        ("1, 2, 3", "header"),
        (" ", "header"),
        (f"Item,Amount\nA,{'1' * 1001}", "1000 digits"),
        ("Amount\n" + "1\n" * 2_500_000, "5,000,000 characters"),
    ],
    ids=lambda value: value[:40],
)
def test_what_does_not_fit_the_rule_is_refused_with_its_cause(table, sent, words):
    assert words in refusal(table.send(sent))


@pytest.mark.parametrize(
    "amount", ["USD 200", "200 USD", "4 kg", "1 200.50", "Rs 500", "1.5E+03", "1:30"]
)
def test_ids_are_not_added_in_place_of_amounts_that_cannot_be_read(table, amount):
    asked = table.send(f"ID,Amount\n9001,{amount}")
    assert asked.state == "input-required"
    assert amount in refusal(table.send("Amount", task=asked))


@pytest.mark.parametrize("naming", [{"data": {"column": "sales"}}, {"text": " Sales "}])
def test_a_column_is_named_beside_the_file_or_in_the_answer(table, naming):
    assert table.send(**attached(SALES), **naming).data == {"sum": "250", "column": "Sales"}
    asked = table.send(**attached(SALES))
    assert asked.data["schema"]["properties"]["column"]["enum"] == ["Year", "Sales"]
    assert table.send(task=asked, **naming).data["sum"] == "250"


@pytest.mark.parametrize("naming", [{"text": "Only March"}, {"data": {"columns": ["Amount"]}}])
def test_words_that_name_no_column_are_asked_about_and_lose_nothing(table, naming):
    asked = table.send(**attached("Item,Amount\nTea,4"), **naming)
    assert "There is no column" in asked.message and "Choose from Amount." in asked.message
    assert table.send("amount", task=asked).data["sum"] == "4"


def test_an_answer_with_only_the_context_id_finds_the_table(table):
    assert table.send("Sales", context_id=table.send(SALES).context_id).data["sum"] == "250"


def test_a_file_in_an_answer_replaces_the_table(table):
    assert table.send(task=table.send(SALES), **attached("Item,Amount\nTea,4")).data["sum"] == "4"


def test_an_empty_column_is_refused(table):
    assert "'Tip' is empty" in refusal(table.send("Amount,Tip\n4,", data={"column": "Tip"}))


def test_two_files_or_two_columns_of_one_name_are_refused(table):
    assert "2 files" in refusal(table.send(files=[File(SALES, "a.csv"), File(SALES, "b.csv")]))
    assert "Several columns" in refusal(table.send("A,a\n1,2", data={"column": "A"}))


AMOUNTS = st.lists(st.decimals(-(10**6), 10**6, places=2), min_size=1, max_size=8)
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t"),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)
HEADER, TITLES = ["Date", "Item", "Amount"], [[], [["Costs"], []], [["Costs, March", "", ""]]]
NAMINGS = st.sampled_from([None, {"column": "Amount"}])
STRAYS = ["about 15", "n/a", "Total", "12 kg", "£5", "1,5", "see row 2"]


def rows_of(amounts, form="{:,}", is_german=False):
    swap = str.maketrans(".,", ",.") if is_german else {}
    cells = [form.format(each).translate(swap) for each in amounts]
    # The last row is larger than any sum above it, so that it cannot be taken for a total.
    return [["2026-03-01", f"Bus {n}, late; again", each] for n, each in enumerate(cells)] + [
        ["2026-03-02", "House", "100000000"]
    ]


@seeded
@given(
    AMOUNTS,
    DIALECTS,
    st.sampled_from(TITLES),
    st.sampled_from(["{}", "{:,}", "{:,} €", "${:,}"]),
    st.booleans(),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from([[], [[]], [["", "", ""]]]),
)
def test_one_table_has_one_sum_however_it_is_saved(
    table, amounts, dialect, title, form, is_german, mark, empty
):
    rows = [each for row in rows_of(amounts, form, is_german) for each in [*empty, row]]
    task = table.send(**attached(mark + saved([*title, HEADER, *rows], **dialect)))
    assert Decimal(task.raise_for_state().data["sum"]) == sum(amounts) + 10**8


@seeded
@given(AMOUNTS, DIALECTS, st.sampled_from(STRAYS), st.integers(0, 3), st.booleans(), st.data())
def test_a_stray_cell_never_changes_the_sum(table, amounts, dialect, stray, column, is_row, data):
    rows = [list(HEADER), *rows_of(amounts, "${:,}")]
    place = data.draw(st.integers(0, len(rows) - 1))
    if is_row:
        rows.insert(place, ["", "", ""])
    rows[place].insert(column, stray)
    task = table.send(saved(rows, **dialect), data=data.draw(NAMINGS))
    if task.state == "completed":
        assert Decimal(task.data["sum"]) == sum(amounts) + 10**8
    else:
        assert task.state in ("rejected", "input-required") and task.message


@pytest.mark.external
def test_ten_times_the_table_takes_about_ten_times_the_time_and_memory(table):
    def cost(count):
        sent = attached("Date,Item,Amount\n" + '2026-03-01,"Tea, green",12.50\n' * count)
        started = time.process_time()
        assert Decimal(table.send(**sent).data["sum"]) == Decimal("12.5") * count
        seconds = time.process_time() - started
        tracemalloc.start()
        try:
            table.send(**sent)
            return seconds, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    (small_time, small_peak), (large_time, large_peak) = cost(16_600), cost(166_000)
    print(f"{small_time:.2f} s, {small_peak:,} bytes; {large_time:.2f} s, {large_peak:,} bytes")
    assert large_time < 25 * small_time and large_peak < 15 * small_peak
