"""Reviews an expense report: the summarizer gives its gist while the math agent adds it up.

It shows an agent that finds other agents by skill, runs them in parallel, and passes a cancel on.
Run it with its team: flask-a2a serve coordinator math summarizer
Or start those two, and then: python coordinator_agent.py
COORDINATOR_AGENTS lists other URLs to use. COORDINATOR_TOKEN lists a bearer token for each origin
(scheme, host and port) among the URLs, in their order. Both have commas between.
"""

import os
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from flask_a2a import A2AError, Agent, Failed, Rejected, Task, Team, Turn

app = Agent(__name__, "Coordinator Agent")

RUN_DIRECTLY = ["http://127.0.0.1:5001", "http://127.0.0.1:5018"]  # The summarizer, and math.
EXAMPLE = """\
Trip to the Lisbon trade fair, 12 to 14 March 2026.
We met 9 customers at the fair, and 2 customers signed new contracts.
Flight: $412.30
Hotel, 2 nights: $1,250.00
Dinner with 4 customers: $186.45
Taxi on 2026-03-14: $38"""


@app.skill(examples=[EXAMPLE], input_modes=["text/plain", "text/*"])
def review(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Gives the gist and the total of a report that has a line such as Taxi: $38.50 per expense."""
    sent = "\n".join([turn.text, *(file.text for file in turn.files)]).strip()
    # If a teammate asks a question, its answer calls this function again. So the report is kept.
    report = turn.memory.setdefault("report", sent)
    expenses, notes = read_report(report)
    amounts, currency = [each.amount for each in expenses], expenses[0].currency

    done = ask_team(turn, report, amounts)
    gist = done["summarize"].text if "summarize" in done else None
    total = total_in(done["sum"].data)

    lines = [gist, ""] if gist else []
    lines += [f"Amounts: {', '.join(amounts)}"]
    lines += [f'  {each.amount} from "{each.line}"' for each in expenses]
    lines += [f'Not counted: "{note}"' for note in notes if re.search(r"\d", note)]
    shown = f"{Decimal(total):.2f}" if "." in "".join(amounts) else total
    lines += [f"Total: {shown} {currency}"]
    sources = [{"amount": each.amount, "words": each.line} for each in expenses]
    data = {"gist": gist, "amounts": amounts, "total": total, "currency": currency}
    return "\n".join(lines), data | {"sources": sources}


def ask_team(turn: Turn, report: str, amounts: list[str]) -> dict[str, Task]:
    team, absent = Team(), []
    configured = os.environ.get("COORDINATOR_AGENTS", "").replace(",", " ").split()
    urls = configured or app.neighbours or RUN_DIRECTLY
    for url in urls:
        try:
            team.discover(url, bearer=token_for(url, urls), timeout=10)
        except A2AError as error:
            absent.append(str(error))
    adding = {"sum": {"data": {"numbers": amounts}}}
    try:
        try:
            return team.ask_all(turn, {"summarize": report, **adding})
        except Rejected:  # The report is too short for a gist. If math refused, it does so again.
            return team.ask_all(turn, adding)
    except Failed as failure:
        advice = "Check COORDINATOR_AGENTS and COORDINATOR_TOKEN."
        raise Failed(" ".join([str(failure), *absent, advice])) from None


def token_for(url: str, urls: list[str]) -> str:
    """A token is for one origin, since a server that got another's could use it there."""
    origins = dict.fromkeys(map(origin_of, urls))
    tokens = os.environ.get("COORDINATOR_TOKEN", "").split(",")
    return dict(zip(origins, tokens, strict=False)).get(origin_of(url), "").strip()


def origin_of(url: str) -> str:
    scheme, host, *_ = urlsplit(url.lower() if "://" in url else f"http://{url.lower()}")
    return f"{scheme}://{host}".removesuffix(":443" if scheme == "https" else ":80")


def total_in(added: Any) -> str:
    """A teammate's data is checked, as any other input is."""
    if isinstance(added, dict) and not added.get("skipped"):
        total = str(added.get("sum"))
        if re.fullmatch(r"-?\d+(\.\d+)?", total):
            return total
    raise Failed("The agent with the skill 'sum' did not add up every amount.")


# The report.

MAX_CHARACTERS, MAX_DIGITS = 100_000, 1000
FORM = "Write each expense as a line such as Taxi: $38.50 or Refund: -$5, and money nowhere else."
CODE_OF = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
SIGN = "[$¢-¥₠-₿]"
CODE = "USD|EUR|GBP|JPY|INR|CHF|CAD|AUD|NZD|CNY|HKD|SGD|KRW|SEK|NOK|DKK|PLN|CZK|MXN|BRL|ZAR|THB"
MONEY = re.compile(rf"{SIGN}|\b({CODE}) ?-?\d|\d ?({CODE}|dollars?|euros?|pounds|yen)\b", re.I)
EXPENSE = re.compile(
    rf"""(?P<what> .*\D: | .+:(?=[ ]) ) [ ]?  # Not the colon of 10:30.
    (?P<minus> -? ) (?P<before> {SIGN} | {CODE} )? [ ]?
    (?P<digits> [\d.,]*\d ) [ ]? (?P<after> {SIGN} | {CODE} )? \.?""",
    re.VERBOSE | re.IGNORECASE,
)
DIGITS = re.compile(r"([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d\d?)?")
TOTAL = re.compile(r"\b((sub)?totals?|sum|amount|balance)\b", re.IGNORECASE)


class Expense(NamedTuple):
    line: str
    amount: str
    currency: str


def read_report(report: str) -> tuple[list[Expense], list[str]]:
    """A line "what: amount", with a currency, is an expense. The other lines are notes."""
    if len(report) > MAX_CHARACTERS:
        raise Rejected(f"The report is over the limit of {MAX_CHARACTERS:,} characters.")
    expense_lines, notes = [], []
    for line in (" ".join(each.split()) for each in report.splitlines()):
        found = EXPENSE.fullmatch(line)
        has_one_currency = found and bool(found["before"]) != bool(found["after"])
        if found and has_one_currency and not MONEY.search(found["what"]):
            expense_lines.append(found)
        elif MONEY.search(line):
            raise Rejected(f"I cannot count the money in {line[:100]!r}. {FORM}")
        else:
            notes.append(line)
    has_decimal_comma = any(re.search(r",\d\d?$", found["digits"]) for found in expense_lines)
    expenses = [read_expense(found, has_decimal_comma) for found in expense_lines]
    if not expenses:
        raise Rejected(f"{report[:100]!r} has no expense. {FORM}")
    if other := next((each for each in expenses if each.currency != expenses[0].currency), None):
        raise Rejected(f"{other.line[:100]!r} brings a second currency. Use one for the report.")
    refuse_hidden_total(expenses)
    return expenses, notes


def read_expense(found: re.Match[str], has_decimal_comma: bool) -> Expense:
    line, currency = found[0], found["before"] or found["after"]
    if TOTAL.search(found["what"]):
        raise Rejected(f"{line[:100]!r} may be a total. Leave it out, or name the expense.")
    digits = found["digits"].translate(str.maketrans(".,", ",.") if has_decimal_comma else {})
    if len(digits) > MAX_DIGITS or not DIGITS.fullmatch(digits):
        raise Rejected(f"{line[:100]!r} is unclear. Write all amounts as 1,234.50, or as 1.234,50.")
    amount = found["minus"] + digits.replace(",", "")
    return Expense(line, amount, CODE_OF.get(currency, currency.upper()))


def refuse_hidden_total(expenses: list[Expense]) -> None:
    """An amount may be a total if it equals the sum of several above it, or of all the others."""
    amounts = [(each.line, Fraction(each.amount)) for each in expenses if Fraction(each.amount)]
    whole, above = sum(amount for _, amount in amounts), Fraction(0)
    for count, (line, amount) in enumerate(amounts):
        if (count > 1 and amount == above) or (len(amounts) > 2 and amount == whole - amount):
            advice = "Leave it out or, if it is an expense, split it over two lines."
            raise Rejected(f"{line[:100]!r} is the sum of other lines, as a total is. {advice}")
        above += amount


if __name__ == "__main__":
    app.run(port=5004)
