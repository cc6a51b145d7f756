"""Reading an expense report, and writing its review. The cases are model-labelled."""

import pytest

from flask_a2a import Failed, Rejected
from flask_a2a.samples.expenses import read_expenses, write_review
from flask_a2a.samples.numbers import add_up


def review(text):
    report = read_expenses(text)
    return write_review(report, "The gist.", add_up(data=report.amounts)[1])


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
        ("Brief lunch: $12", "12"),
        ('Item,Amount\nRent,"1,200"\nCab,6', "1206"),
        ('Item,Amount\nRent,"€1,200"\nCab,€6', "1206"),
        ("Taxi $10\nBus $20\nLunch $30\nTotal $60", "60"),
        ('Item,Amount\nBus 45,$3\nRent,"$1,200.00"\nRefund,($5)\nTotal,"$1,198.00"', "1198"),
        ("Item,Amount\nRoom 204,168 €", "168"),
        ("Item,Amount\nTaxi,$38\nHotel,$120\nTotals,$158\nTip,$3", "161"),
        ("Taxi: $38\nHotel: $120\nSubtotals: $158\nTip: $3", "161"),
        ("The taxi fare totals $38", "38"),
        ("Flight: $300\nItem,Amount\nTaxi,$5", "305"),
        ("Trip to Lisbon, March 2026\nTea: 12,50 €\nCab: 1,250.00 €", "1262.5"),
    ],
)
def test_only_the_amounts_are_totalled(report, total):
    assert review(report)[1]["total"] == total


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
        ("Item,Amount,Currency\nTea,5,USD\nCab,6,EUR", "mixes EUR and USD"),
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
        ("Item,Amount\nTaxi,$38\nHotel,$120\nMonthly totals,$158\nTip,$3", "repeat"),
        ("Taxi: 38 €\nHotel: 120 €\nGesamt: 158 €\nTip: 3 €", "repeat"),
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
        ("Flight: $300\nHotel: $450\nTaxi: $50\nAmount claimed: $800", "'Amount claimed: $800' eq"),
        ("Flight $300\nLunch $20\nDinner $30\nMeals $50", "may be their total"),
        ("Item,Amount\nFlight,300\nHotel,450\n,750", "may be their total"),
        ("Item,Qty,Price\nCoffee,3,$4.00\nLunch,2,$15.00", "more than one column of numbers"),
        ("Item;Net;Tax\nCoffee;4,00;0,80", "more than one column of numbers"),
        ("Item,Amount\nTaxi,$12\nHotel,€80", "mixes EUR and USD"),
        ("Item,Amount\nTaxi,$12\nRefund,$5", "negative"),
        ("Item,Amount\nTaxi,$12\nHotel,about $80", "full figures"),
        ("We met 3 people.", "no amounts"),
        pytest.param("$1 " * 40_000, "limit", id="too long"),
    ],
)
def test_what_reads_two_ways_is_refused_with_the_cause(report, cause):
    with pytest.raises(Rejected) as refused:
        read_expenses(report)
    assert cause in str(refused.value)


def test_each_amount_is_shown_beside_its_words():
    words, data = review("We signed a contract worth $50,000. Taxi for 2 people: $38")
    assert words.splitlines() == [
        "The gist.",
        "",
        "Amounts: 50000, 38",
        '  50000 from "We signed a contract worth $50,000."',
        '  38 from "Taxi for 2 people: $38"',
        "Not counted: 2 people",
        "Total: 50038 USD",
    ]
    assert data["sources"][1] == {"amount": "38", "words": "Taxi for 2 people: $38"}


def test_of_a_long_line_the_words_around_the_amount_are_shown():
    [source] = review(f"{'very ' * 100}late taxi $38 {'really ' * 100}")[1]["sources"]
    assert "late taxi $38" in source["words"]
    assert len(source["words"]) < 110


@pytest.mark.parametrize(
    ("text", "total"), [("Hotel $391.10", "391.10"), ("Tea $1.5, cab $2.50", "4.00"), ("$7", "7")]
)
def test_a_total_of_amounts_with_cents_has_two_decimals(text, total):
    assert review(text)[0].endswith(f"Total: {total} USD")


@pytest.mark.parametrize("added", [None, [], {}, {"sum": "x"}, {"sum": "5", "skipped": ["1"]}])
def test_a_sum_that_is_not_whole_fails_the_review(added):
    with pytest.raises(Failed, match="did not add up every amount"):
        write_review(read_expenses("Taxi $5"), "The gist.", added)
