"""Adding up a table. The cases are model-labelled, and the exports are from LibreOffice Calc."""

from pathlib import Path

import pytest

from samples.adding import data, refusal, words

EXPORTS = Path(__file__).parent / "exports"
LEDGER = "Date,Item,Debit,Credit\n2026-03-01,Rent,950,\n2026-03-02,Pay,,2400\n2026-03-03,Tea,4,\n"

SUMS = {
    "Item,Amount\nTea,$40.00\nCab,$60.00": "100",
    "Month,Sales\nJan 2026,100\nFeb 2026,200": "300",
    "Item,Amount\niPhone 15,799\nCable,12": "811",
    "Card,Amount\n**** 1234,5\nBus 45,7": "12",
    "Shop,Seat,Amount\n7 Eleven,12B,5\n2 nights,14C,7\nAldi,1A,1": "13",
    'Item,Amount\nRent,"$1,200.00"\nBack,-$5\nBack,($6)\nBack,$ (7.00)\nBack,$-8\nBack,9-': "1165",
    'Item,Amount\nRent,"$1,200"\nTea,4': "1204",
    'Item,Amount\nRent,"1,200"\nTea,4.5': "1204.5",
    "Posten;Betrag\nMiete;1.200\nTee;4,50\nAuto;2 000,25 €": "3204.75",
    "Item,Weight\nA,3kg\nB,5 kg": "8",
    "Item,Time\nA,1 hour\nB,5 hours": "6",
    "Item,Share\nA,30%\nB,70%": "100",
    "Item,Amount,Share\nA,3,30%\nB,7,70%": "10",
    "Date,Amount\n46082,5\n46083,7": "12",
    "width,height\n1,5\n2,500": "508",
    "| a | b |\n|---|---|\n| 1 | 2 |": "3",
    'Amount\n$1,200.00\n"1,000.50"\n($5)': "2195.5",
    "2026-01-05,Tea,4\n2026-01-06,Cab,$9": "13",
    'Item, Amount\nTea, $4\n"Cab, airport","$1,260.50"': "1264.5",
    "Item,Amount\nDim sum,12\nTea,5": "17",
    "Item,Amount,Currency,Paid in\nTea,5,GBP,GBP\nCab,6,GBP,EUR": "11",
}


@pytest.mark.parametrize(("sent", "total"), SUMS.items())
def test_a_cell_counts_only_if_all_of_it_is_a_number(sent, total):
    assert f"The sum is: {total}" in words(sent).splitlines()


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t", " | "])
@pytest.mark.parametrize(
    "layout",
    [
        "Item~Amount\nBus 45~3.50\nRent~950",
        "\ufeffItem~Amount\r\nBus 45~3.50\r\n\r\n~\r\nRent~950\r\n",
        "Item~Amount~\nBus 45~3.50~\nRent~950~",
        '"Item"~"Amount"\n"Bus\n45"~"3.50"\n"Rent, May"~"950"',
        "Costs 2026~\n~\nItem~Amount\nBus 45~3.50\nRent~950",
        "Account~1234\n\nItem~Note~Amount\nBus 45~~3.50\nRent~due~950",
        "```csv\nAmount~Item\n3.50~Bus 45\n950~Rent\n```",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(layout, delimiter):
    assert data(layout.replace("~", delimiter))["numbers"] == ["3.50", "950"]


def test_a_title_with_a_comma_is_not_the_header():
    sent = "Costs, March\nItem,Amount\nBus 45,3\nRent,950"
    assert data(sent, data={"column": "Amount"})["sum"] == "953"


def test_several_columns_get_a_line_each_and_then_the_sum_of_all():
    sent = "Item,2025,2026\nRent,950,980\nFood,210,220"
    assert words(sent).splitlines() == [
        "2025: 1160",
        "2026: 1200",
        "Found 4 valid numbers: [950, 980, 210, 220]",
        "The sum is: 2360",
        'That is the sum of all these columns. To pick one, send {"column": "2026"} as well.',
    ]
    assert data(sent)["columns"][0] == {"heading": "2025", "sum": "1160"}


@pytest.mark.parametrize("name", ["Debit", "DEBIT", " debit "])
def test_a_column_is_picked_by_its_heading_in_any_case(name):
    assert data(LEDGER, data={"column": name})["numbers"] == ["950", "4"]


def test_a_column_can_be_picked_in_text_or_beside_more_numbers():
    assert data('{"column": "Debit"}', LEDGER)["sum"] == "954"
    assert data(LEDGER, data=[{"column": "Debit"}, {"numbers": [6]}])["sum"] == "960"


@pytest.mark.parametrize(
    ("sent", "name", "cause"),
    [
        (LEDGER, "Amount", "called 'Amount'. The table has: Debit, Credit."),
        (LEDGER, "Item", "called 'Item'"),
        ("A,A\n1,2", "A", "Several columns"),
        ("1, 2", "Debit", "no table"),
    ],
)
def test_a_column_that_cannot_be_picked_is_refused(sent, name, cause):
    assert cause in refusal(sent, data={"column": name})


def test_cells_that_are_left_out_are_named():
    sent = "Item,Amount\nRent,950\nFood,#REF!\nTea,\nCab,n/a\nBus,about 5"
    assert words(sent).endswith("950\nSkipped: #REF!, n/a, about 5, empty Amount (line 4)")


@pytest.mark.parametrize("label", ["Total", "Totals", "Monthly total", "Gesamt", "All costs", ""])
@pytest.mark.parametrize("header", ["Item,Amount\n", ""])
def test_a_total_row_is_refused_whatever_its_label(header, label):
    refused = refusal(f"{header}Rent,950\nFood,210\n{label},1160")
    assert f"1160' on line {4 if header else 3} may be a total" in refused
    assert label in refused


@pytest.mark.parametrize(
    ("sent", "total", "row"),
    [
        ("Month,Sales\nJan,100\nFeb,200\nMar,300", "600", "Mar, 300"),
        ("Item,Amount\nTea,5\nCake,5\nCab,10", "20", "Cab, 10"),
        ("Item,Amount\nTea,$2.50\nCake,$4.00\nCab,$6.50", "13", "Cab, $6.50"),
        ("Score\n1\n1\n2", "4", "2"),
    ],
)
def test_a_round_third_row_that_may_add_up_by_chance_is_added_with_a_note(sent, total, row):
    answer = data(sent)
    assert answer["sum"] == total
    assert f"'{row}' on line 4 was added too" in answer["notes"][0]


def test_a_dot_is_a_decimal_point_unless_the_table_hints_otherwise():
    assert words("Item,Weight\nA,1.250\nB,2").endswith(
        "The sum is: 3.25\nThe dot of 1.250 was read as a decimal point."
    )


REFUSALS = {
    "may be a total": [
        "Item,Amount\nA,100\nB,200\n,300",
        "Item,Amount\nA,10\nB,20\nC,30\nAll,60",
        "Item,Amount\nA,5\nB,6\n,11\nC,1\nD,4",
        "Item,Amount\nSubtotal,5\nB,6",
        "Item,Amount\nA,0.33\nB,0.33\nC,0.33\nAll,1.00",
        "Item,Amount\nRent,950\nFood,210\n1160",
        "Amount\n950\n210\n1160",
        f"{LEDGER},,954,2400",
    ],
    "mixes": [
        *["Item,Amount\nA,$3\nB,€4", "Item,Size\nA,3kg\nB,5 lb", "Item,Size\nA,3\nB,5%"],
        *["Item,Home,Away\nA,$3,€4", "Item,Amount,Currency\nTea,5,USD\nCab,6,EUR"],
    ],
    "thousands separator": [
        *["Item;Amount\nRent;1.200\nTea;4", "Item,Amount\nRent,1.200 €"],
        *["Item,Amount\nRent,1,200\nTea,4", 'Item,Amount\nA,"1,200"\nB,"1,5"\nC,1.5'],
    ],
    "may be a header": ["Item,2025\nRent,950"],
    "all was skipped": ["Item,Amount\nRent,#REF!", "Item,Amount\nBus 45,ask"],
    "never closed": ['Item,Amount\nTea,4\n"Rent,950\nCab,9'],
}


@pytest.mark.parametrize(
    ("sent", "cause"), [(sent, cause) for cause, kind in REFUSALS.items() for sent in kind]
)
def test_a_table_that_reads_two_ways_is_refused_with_the_cause(sent, cause):
    assert cause in refusal(sent)


def test_tables_in_two_currencies_are_not_added_together():
    assert "mixes EUR and USD" in refusal("Item,Amount\nA,$3", "Item,Amount\nB,€4")


@pytest.mark.parametrize(("name", "unit"), [("us", "USD"), ("german", "EUR")])
def test_a_spreadsheet_export_gives_the_spreadsheets_own_sum(name, unit):
    answer = data((EXPORTS / f"{name}.csv").read_text("utf-8"))
    assert (answer["sum"], answer["unit"]) == ("1983.49", unit)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("us_with_total", "on line 8 may be a total"),
        ("german_with_total", "on line 8 may be a total"),
        ("german_whole_numbers", "'1.200' on line 4 may hold a thousands separator"),
    ],
)
def test_an_export_that_reads_two_ways_is_refused(name, cause):
    assert cause in refusal((EXPORTS / f"{name}.csv").read_text("utf-8"))


def table(rows):
    return rows.replace(" / ", "\n")


@pytest.mark.parametrize("label", ["Monthly total (USD)", "Housing total 2026", "Sum of costs"])
def test_a_row_that_speaks_of_a_total_and_equals_the_sum_above_is_refused_anywhere(label):
    sent = table(f"Item,Amount / Rent,950 / Food,210 / {label},1160 / Savings,300")
    assert f"'{label}, 1160' on line 4 may be a total" in refusal(sent)


@pytest.mark.parametrize(
    ("rows", "total", "row"),
    [
        ("Rent,950 / Food,210 / Housing,1160 / Paid,500", "2820", "Housing, 1160"),
        ("A,1 / B,2 / C,3 / D,4", "10", "C, 3"),
        ("Tea,5 / Cake,7 / Dim sum,12 / Cab,3", "27", "Dim sum, 12"),
        ("Tea,5 / Cab,9 / Hotel total (USD),360", "374", "Hotel total (USD), 360"),
    ],
)
def test_a_row_with_only_one_sign_of_a_total_is_added_with_a_note(rows, total, row):
    answer = data(table(f"Item,Amount / {rows}"))
    [note] = answer["notes"]
    assert answer["sum"] == total and f"'{row}' on line 4 was added too" in note


def test_an_invoice_with_one_item_and_no_tax_is_not_doubled():
    sent = table("Item,Amount / Consulting,1234.56 / Tax,0.00 / Amount due,1234.56")
    assert "may be a total" in refusal(sent)


def test_a_long_table_gets_only_a_few_notes():
    assert len(data("Item,Amount\n" + "A,1\nB,1\nC,2\nD,-4\n" * 500)["notes"]) == 10


@pytest.mark.parametrize(
    ("rows", "total"),
    [("Mon,125 / Tue,0 / Wed,125", "250"), ("Mon,5 / Tue,0 / Wed,5 / Thu,10", "20")],
)
def test_zeros_do_not_make_a_last_row_a_total(rows, total):
    answer = data(table(f"Day,Count / {rows}"))
    assert answer["sum"] == total and answer["notes"]


@pytest.mark.parametrize("heading", ["Currency", "Paid in"])
@pytest.mark.parametrize(
    "codes", ["USD EUR n/a", "USD EUR unknown", "TRY EUR USD", "TRY TRY EUR", "$ € ?"]
)
def test_one_odd_cell_does_not_hide_a_column_of_mixed_currencies(heading, codes):
    rows = "".join(f"\nTea,40,{code}" for code in codes.split())
    assert "The table mixes" in refusal(f"Item,Amount,{heading}{rows}")


def test_under_the_heading_currency_any_code_is_one():
    sent = table("Item,Amount,Currency / Tea,40,AED / Cab,60,BTC")
    assert "mixes AED and BTC" in refusal(sent)


@pytest.mark.parametrize(
    ("sent", "total"),
    [
        ("Item,Amount,Currency / Tea,40,USD / Cab,60,$ / Bus,7,n/a", "107"),
        ("Item,Amount / PEN,40 / CUP,60", "100"),
        ("Team,Amount / CAD,40 / OPS,60 / ALL,5 / Sales,2", "107"),
        ("Item,Amount / Tea,AED 40 / Cab,AED 60", "100"),
        ("Amount,Item / AED 40,Tea / AED 60,Cab", "100"),
        ("Item,Amount / Tea,AED 40 / Cab,60 AED / Bus,7 / Back,-AED 5 / Back,AED -1", "101"),
        ("Item;Amount / Tea;TRY 1.200,50 / Cab;TRY 60", "1260.5"),
        ("Day,Item,Amount / Mon,BUS 45,3 / Tue,BUS 12,4", "7"),
        ("Day,Item,Amount / Mon,PHP 8,30 / Tue,Book,4", "34"),
        ("Item,Amount / AMD 5600,200 / AMD 7600,300", "500"),
        ("Type,Model,Price / CPU,AMD 5600,200 / GPU,AMD 7600,300 / GPU,RTX 4060,300", "800"),
        ("Date,Item,Amount / 2026-03-01,AMD 5600,$200", "200"),
        ("Item,Amount,Note / Taxi,40, / Hotel,60,AED 220 / Bus,7,", "107"),
        ("Tag;Artikel;Betrag / Mo;PHP 8.2;1.200 / Di;Buch;30,50 / Mi;Stift;4", "1234.5"),
    ],
)
def test_a_currency_code_is_told_from_a_label(sent, total):
    assert data(table(sent))["sum"] == total


def test_amounts_after_a_rarer_code_are_a_column_with_that_unit():
    assert data(table("Item,Amount / Tea,AED 40 / Cab,AED 60"))["unit"] == "AED"
    beside_numbers = data(table("Item,Qty,Amount / Tea,1,AED 40 / Cab,2,AED 60"))
    assert beside_numbers["skipped"] == ["AED 40", "AED 60"]
    assert "mixes" in refusal(table("Item,Amount / Tea,AED 40 / Cab,TRY 60"))
