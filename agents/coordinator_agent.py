"""Reviews an expense report: the summarizer gives its gist while the math agent adds it up.

It shows an agent that finds other agents by skill, runs them in parallel, and passes a cancel on.
Run it with its team: flask-a2a serve coordinator math summarizer
Or start those two, and then: python coordinator_agent.py
COORDINATOR_AGENTS lists other URLs to use, and COORDINATOR_TOKEN is a bearer token for them.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flask_a2a import A2AError, Agent, Failed, Rejected, RemoteAgent, Task, Team, Turn, Unauthorized

app = Agent(__name__, "Coordinator Agent")

RUN_DIRECTLY = ["http://127.0.0.1:5001", "http://127.0.0.1:5018"]
LONGEST_REPORT, MOST_FIGURES = 100_000, 200
EXAMPLE = """\
Trip to the Lisbon trade fair, 12 to 14 March 2026.
We met 9 customers at the fair, and 2 customers signed new contracts.
Flight: $412.30
Hotel, 2 nights: $1,250.00
Dinner with 4 customers: $186.45
Taxi on 2026-03-14: $38"""


@app.skill(examples=[EXAMPLE], input_modes=["text/plain", "text/*"])
def review(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Gives the gist and the total of an expense report."""
    report = "\n".join([turn.text, *(file.text for file in turn.files)]).strip()
    amounts, currency, ignored = read_amounts(report)
    done = work_together(
        turn, {"summarize": {"text": report}, "sum": {"data": {"numbers": amounts}}}
    )

    added = done["sum"].data
    if not isinstance(added, dict) or "sum" not in added or added.get("skipped"):
        raise Failed("The agent with the skill 'sum' did not add up every amount.")
    gist, total = done["summarize"].text, str(added["sum"])
    answer = f"{gist}\n\nAmounts: {', '.join(amounts)}\n"
    answer += f"Not counted: {', '.join(ignored)}\n" if ignored else ""
    answer += f"Total: {total} {currency}".strip()
    return answer, {"gist": gist, "amounts": amounts, "total": total, "currency": currency or None}


def work_together(turn: Turn, jobs: dict[str, dict[str, Any]]) -> dict[str, Task]:
    """Runs each skill's job at once. That takes no threads: start them all, and then poll."""
    agents = find_agents(list(jobs))
    running: dict[str, Task] = {}
    done: dict[str, Task] = {}
    try:
        for skill, message in jobs.items():
            turn.progress(f"Asking {agents[skill].name}")
            with blaming(agents[skill]):
                running[skill] = agents[skill].send(skill=skill, wait=False, **message)
        while running:
            turn.sleep(0.1)  # If our own task is canceled or runs out of time, this stops us.
            for skill, task in list(running.items()):
                with blaming(agents[skill]):
                    if task.state in ("submitted", "working"):
                        running[skill] = agents[skill].get(task)
                        continue
                    done[skill] = task.raise_for_state()
                del running[skill]
                turn.progress(f"{agents[skill].name} has finished")
    finally:
        for skill, task in running.items():
            with suppress(A2AError):  # It may have ended in the meantime.
                agents[skill].cancel(task, timeout=5)
    return done


def find_agents(skills: list[str]) -> dict[str, RemoteAgent]:
    configured = os.environ.get("COORDINATOR_AGENTS", "").replace(",", " ").split()
    team, problems = Team(), []
    for url in configured or app.neighbours or RUN_DIRECTLY:
        try:
            team.discover(url, bearer=os.environ.get("COORDINATOR_TOKEN"), timeout=10)
        except A2AError as error:  # That matters only if nobody else has its skill.
            problems.append(str(error))
    try:
        return {skill: team.find(skill)[0] for skill in skills}
    except A2AError as error:
        raise Failed(" ".join([str(error), *problems, "Check COORDINATOR_AGENTS."])) from None


@contextmanager
def blaming(agent: RemoteAgent) -> Iterator[None]:
    try:
        yield
    except Unauthorized as error:
        raise Failed(f"{agent.name}: {error} Check COORDINATOR_TOKEN.") from None
    except A2AError as error:
        raise Failed(f"{agent.name} could not do its part. {error}") from None


# The rest reads the report. A wrong total is worse than none, so what reads two ways is refused.

NAMES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
NAMES |= {"DOLLAR": "USD", "EURO": "EUR", "POUND": "GBP", "YEN": "JPY"}
CODES = "USD|EUR|GBP|JPY|INR|CHF|CAD|AUD|NZD|CNY|HKD|SGD|KRW|SEK|NOK|DKK|PLN|CZK|MXN|BRL|ZAR|THB"
CURRENCY_WORD = rf"(?<![a-z])(?:{CODES}|dollars?|euros?|pounds?|yen)(?![a-z])"
MONEY = rf"(?:(?-i:\b[A-Z][A-Z]?)?\$|[£¥₠-₿]|{CURRENCY_WORD})"
MONTH = (
    r"\b(?:jan|febr?|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec)(?:uary|ch|il|ust|[eo]m?ber)?\b"
)
DAY = rf"\d\d?(?:st|nd|rd|th)?\b(?![.,]\d| ?{MONEY}(?!\d))"
YEAR = rf"(?:19|20)\d\d\b(?![.,]\d| ?{MONEY}(?!\d))"
LABELS = "no|number|id|ref|employee|cost cent(?:er|re)|attendees|quantity|qty|count"
NOT_MONEY = [
    r"\b\d{1,4}([-/.])\d\d?\1\d\d?(\d\d)?\b",  # 2026-03-14
    r"\b\d\d?[:/]\d\d?\b|\b\d+(\.\d+)? ?%",  # 10:30, 5/3 and 20%
    rf"(?<![\w.,$£¥₠-₿])({DAY} ?(-|to) ?)?{DAY} (of )?{MONTH}(,? {YEAR})?",  # 12 to 14 March
    rf"{MONTH}\.? ({YEAR}|{DAY}( ?- ?{DAY})?(,? {YEAR})?)",  # March 3, 2026
    rf"\b(Q[1-4]|in|year|report) {YEAR}",  # Q3 2026
    rf"(#|\b({LABELS})[.: #]*)[\d-]+\b(?![.,]\d| ?{MONEY})",  # ref 4411
    rf"\b(?!{MONEY})(?-i:[A-Z]+)\d\w*",  # BA117
]
FIGURE = re.compile(
    rf"(?P<minus>(?<!\w)-)?(?P<before>{MONEY} ?)?(?P<inner_minus>(?<!\w)-)?"
    rf"(?P<digits>\.?\d+(?:[.,']\d+| \d{{3}}\b)*)(?P<after> ?{MONEY}(?!\d))?"
    # `last` is set if nothing follows that the number could be counting.
    r"(?=(?P<last>\s*(?:[,;.!|\"()…]|$|(?:on|for|in|by|paid|cash|(?-i:[A-Z]{3}))\b))?)"
    r"(?=(?P<next_word> [^\W\d]+)?)",
    re.I,
)
# A footnote or a fraction stuck to a number; "12 Mar 4", where either number may be the day.
MISLEADING = re.compile(rf"\d[²³¹¼-¾⁰-⁹⅐-⅞]|(?<!\S){DAY} {MONTH} {DAY}(?![: ]\w)", re.I)
# After one of these words, a whole number is as likely a name or a count as a price.
PLACES = "room|suite|floor|seat|table|gate|terminal|platform|hall|booth|route|line|page"
NUMBERED = re.compile(rf"\b({PLACES}|day|week|invoice|receipt|order|for|of)[: ]+$", re.I)
STATED_TOTAL = re.compile(r"\W*(grand |sub-?)?total( amount| due| claimed| expenses)?\b", re.I)
# Each refusal's words, and the patterns that call for it.
DOUBTS = {
    "may be a price for each": [
        r"\b(each|apiece|per(?! diem))\b|\d an? (night|day|hour|head)|\d ?/ ?[a-z]",  # $120/night
        r"\d ?[x×*@](?![a-z])|(?<![a-z])[x×@] ?\W?\d",  # 2 x $4
        rf"\d ([a-z]+ ){{1,2}}at {MONEY}? ?\d",  # 3 nights at $120
    ],
    "may repeat or cap other amounts": [
        r"\b(total|subtotal|sum|balance|due(?! to)|altogether|budget|limit|incl\w*|of which)\b",
    ],
    "may be negative, as in -$20": [
        rf"\({MONEY}? ?[\d.,]+ ?{MONEY}?\)|\d-(?!\S)",  # ($5) and $5-
        rf"^(?!.*-{MONEY}?\d).*\b(refund\w*|credit(?! card)|discount|advance|minus|less)\b",
    ],
    "is not one amount in full figures": [
        r"\d(k|m|bn)\b|\d (thousand|million)|\d ?(cents|¢)",  # $1.5k
        rf"\d ?(-|to ){MONEY}?\d",  # $10-15
        r"(?<!\bin)(?<=[a-z]) (dollar|euro|pound)s\b",  # twenty dollars
    ],
    "has a currency between two numbers": [rf"\d ?{MONEY} \d"],
    "has a number that may be a time": [rf"\b(at|until) \d\d?\.\d\d\b(?! ?{MONEY})"],
}


def read_amounts(report: str) -> tuple[list[str], str, list[str]]:
    """The amounts as plain decimals, their currency if one is given, and what was left out."""
    report = tidy(report)
    marked = bool(re.search(rf"{MONEY} ?-?\.?\d|\d ?{MONEY}", report, re.I))
    amounts, currencies, ignored = [], set(), []
    for line in re.split(r"[\r\n]+|(?<=[.!;]) (?=[A-Z][a-z])", report):
        text = re.sub("|".join(NOT_MONEY), "…", line, flags=re.I)
        if STATED_TOTAL.fullmatch(FIGURE.sub("", text).rstrip(" :;,=.")):
            ignored.append(line.strip())
            continue
        counted = []
        for phrase in re.split(r"[,;] (?=[^\W\d])| and ", text):
            figures = list(FIGURE.finditer(phrase))
            counted += (chosen := choose(figures, marked, line))
            others = (each for each in figures if each not in chosen)
            ignored += [each["digits"] + (each["next_word"] or "") for each in others]
        if counted or re.search(MONEY, text, re.I):
            for doubt, patterns in DOUBTS.items():
                if any(re.search(pattern, text, re.I) for pattern in patterns):
                    raise unclear(line, doubt)
        amounts += [plain_decimal(each, line) for each in counted]
        signs = (sign for each in counted for sign in each.group("before", "after") if sign)
        currencies |= set(map(currency_code, signs))
    if len(currencies) > 1:
        raise Rejected(f"The report mixes {' and '.join(sorted(currencies))}. Use one currency.")
    if not amounts:
        raise Rejected("The report has no amounts. Write each expense like this: Taxi: $38.50")
    return amounts, "".join(currencies), ignored


def tidy(report: str) -> str:
    """The report with one spelling for digits, dashes and columns."""
    if len(report) > LONGEST_REPORT:
        raise Rejected(f"The report is over the limit of {LONGEST_REPORT:,} characters.")
    report = re.sub("[\u200b-\u200f\u2060\ufeff]", "", report).replace("’", "'")
    if found := MISLEADING.search(report):  # Before NFKC, which turns 2² into 22.
        raise unclear(found[0], "reads in two ways")
    report = re.sub("[−–—‐]", "-", unicodedata.normalize("NFKC", report))
    report = re.sub(r"(?m)^ *\d+[.)] ", "", report)  # The numbers of a list.
    return re.sub(r"[ \t]{2,}|\t", "; ", report)  # The gaps between columns.


def choose(figures: list[re.Match[str]], marked: bool, line: str) -> list[re.Match[str]]:
    """The amounts of one phrase. If the report gives a currency (`marked`), each must have it."""
    if len(figures) > MOST_FIGURES:
        raise unclear(line, f"is over the limit of {MOST_FIGURES} numbers in a row")
    priced = [each for each in figures if each["before"] or each["after"]]
    bare = [each for each in figures if each not in priced]
    decimals = [each for each in bare if re.search(r"\.\d\d?$|,\d\d$", each["digits"])]
    likely = decimals or [each for each in bare if each["last"] is not None]
    if not marked and len(likely) == 1 and likely[0]["last"] is not None:
        [only] = likely
        if decimals or not NUMBERED.search(only.string[: only.start()]):
            return likely
    doubtful = [each for each in bare if re.search(r"[.,]\d\d$", each["digits"])]
    if not doubtful and not priced:
        doubtful = [each for each in bare if each["last"] is not None]
    if doubtful:
        raise unclear(
            line, f"has {doubtful[0]['digits']} with no currency, which may not be a price"
        )
    return priced


def currency_code(sign: str) -> str:
    name = sign.strip().upper().removesuffix("S")
    return NAMES.get(name, name)


def plain_decimal(figure: re.Match[str], line: str) -> str:
    digits, sign = figure["digits"], "-" if figure["minus"] or figure["inner_minus"] else ""
    start = figure.start()
    if "," in digits and not figure["before"] and figure.string[start - 1 : start] in ",":
        raise unclear(line, "may have two cells that run together")
    if figure["minus"] and not figure.string[:start].strip("; "):
        raise unclear(line, "starts with a dash that may be a bullet or a minus sign")
    if re.fullmatch(r"(\d+|[1-9]\d?\d?((,\d{3})+|('\d{3})+))?(\.\d\d?)?", digits):
        return sign + re.sub("[,']", "", digits)
    if re.fullmatch(r"(\d+|[1-9]\d?\d?(\.\d{3})+),\d\d", digits):
        return sign + digits.replace(".", "").replace(",", ".")
    raise unclear(line, f"has {digits}, which reads in two ways")


def unclear(line: str, doubt: str) -> Rejected:
    return Rejected(
        f"{line.strip()[:80]!r} {doubt}. Give each expense once, in full, like this: Taxi: $38.50"
    )


if __name__ == "__main__":
    app.run(port=5004)
