"""The patterns by which an expense report's sentences are read."""

import re

from . import _dates
from ._money import MONEY
from ._rules import Doubt, Rule
from ._total_rows import TOTAL

MONTH = rf"\b {_dates.MONTH} \b"
NO_PRICE = rf"(?! [.,]\d | [ ]?{MONEY}(?!\d) )"  # What shows that 12 is not 12.50 or 12 €.
DAY = rf"\d\d? (?:st|nd|rd|th)? \b {NO_PRICE}"
YEAR = rf"(?:19|20)\d\d \b {NO_PRICE}"

FIGURE = re.compile(
    rf"""
    (?P<minus> (?<!\w)- )?                                  # -$5
    (?P<before> {MONEY} [ ]? )?
    (?P<inner_minus> (?<!\w)- )?                            # $-5
    (?P<digits> \.?\d+ (?: [.,']\d+ | [ ]\d{{3}}\b )* )     # 1,250.00
    (?P<after> [ ]? {MONEY} (?!\d) )?                       # 5 €
    # `last` is set if nothing follows that the number could be counting.
    (?= (?P<last> \s* (?: [,;.!|"()…] | $ | (?:on|for|in|by|paid|cash|(?-i:[A-Z]{{3}}))\b ) )? )
    (?= (?P<next_word> [ ][^\W\d]+ )? )                     # 2 nights
    """,
    re.VERBOSE | re.IGNORECASE,
)
HAS_PRICE = Rule("a number with a currency", "$5", rf"{MONEY} [ ]? -? \.? \d | \d [ ]? {MONEY}")
STATED_TOTAL = Rule(
    "the label of a total",
    "Grand total",
    rf"\A \W* {TOTAL} ([ ](amount|due|claimed|expenses))? [ :;,=.]* \Z",
)
NUMBERED_THING = Rule(
    "a word that is followed by a name or a count as often as by a price",
    "Room ",
    r"""\b ( room|suite|floor|seat|table|gate|terminal|platform|hall|booth|route|line|page
           | day|week|invoice|receipt|order|for|of ) [: ]+ $""",
)

NOT_MONEY = [
    Rule("a date in figures", "2026-03-14", r"\b \d{1,4} ([-/.]) \d\d? \1 \d\d? (\d\d)? \b"),
    Rule("a time or a short date", "10:30", r"\b \d\d? [:/] \d\d? \b"),
    Rule("a percentage", "20%", r"\b \d+ (\.\d+)? [ ]? %"),
    Rule(
        "a day and then its month",
        "12 to 14 March",
        rf"""(?<![\w.,$£¥₠-₿]) ( {DAY} [ ]? (-|to) [ ]? )?
             {DAY} [ ] (of[ ])? {MONTH} (,?[ ]{YEAR})?""",
    ),
    Rule(
        "a month and then its day or year",
        "March 3, 2026",
        rf"{MONTH} \.? [ ] ( {YEAR} | {DAY} ([ ]?-[ ]?{DAY})? (,?[ ]{YEAR})? )",
    ),
    Rule("a year", "Q3 2026", rf"\b (Q[1-4]|in|year|report) [ ] {YEAR}"),
    Rule(
        "a reference or a count",
        "ref 4411",
        rf"""( \# | \b (no|number|id|ref|employee|cost[ ]cent(er|re)|attendees|quantity|qty|count)
                    [.: #]* )
             [\d-]+ \b (?! [.,]\d | [ ]?{MONEY} )""",
    ),
    Rule("a code", "BA117", rf"\b (?!{MONEY}) (?-i:[A-Z]+) \d \w*"),
]
ANY_NOT_MONEY = re.compile(
    "|".join(rule.pattern.pattern for rule in NOT_MONEY), re.VERBOSE | re.IGNORECASE
)

MISLEADING = Doubt(
    "reads in two ways",
    Rule("a footnote or a fraction on a number", "$2²", r"\d [²³¹¼-¾⁰-⁹⅐-⅞]"),
    Rule(
        "a month between two days",
        "12 Mar 4",
        rf"(?<!\S) {DAY} [ ] {MONTH} [ ] {DAY} (?![: ]\w)",
    ),
)
REPEATS = "may repeat or cap other amounts"
DOUBTS = [
    Doubt(
        "may be a price for each",
        Rule("each or per", "$4 each", r"\b (each | apiece | per(?![ ]diem)) \b"),
        Rule("a rate", "$120/night", r"\d [ ]an?[ ] (night|day|hour|head) | \d [ ]?/[ ]? [a-z]"),
        Rule("times", "2 x $4", r"\d [ ]? [x×*@] (?![a-z]) | (?<![a-z]) [x×@] [ ]? \W? \d"),
        Rule(
            "a count at a price",
            "3 nights at $120",
            rf"\d [ ] ([a-z]+[ ]){{1,2}} at [ ] {MONEY}? [ ]? \d",
        ),
    ),
    Doubt(
        REPEATS,
        Rule(
            "a word for a whole or a part",
            "$60 including $10 tip",
            r"""\b ( total | subtotal | sum | balance | due(?![ ]to) | altogether
                   | budget | limit | incl\w* | of[ ]which ) \b""",
        ),
    ),
    Doubt(
        "may be negative, as in -$20",
        Rule("an accountant's brackets", "($5)", rf"\( {MONEY}? [ ]? [\d.,]+ [ ]? {MONEY}? \)"),
        Rule("a minus behind", "$5-", r"\d - (?!\S)"),
        Rule(
            "money back, with no minus",
            "Refund $5",
            rf"""^ (?! .* -{MONEY}?\d )
                 .* \b (refund\w* | credit(?![ ]card) | discount | advance | minus | less) \b""",
        ),
    ),
    Doubt(
        "is not one amount in full figures",
        Rule("a scale", "$1.5k", r"\d ( (k|m|bn)\b | [ ](thousand|million) | [ ]?(cents|¢) )"),
        Rule("a range", "$10-15", rf"\d [ ]? (-|to[ ]) {MONEY}? \d"),
        Rule("words", "twenty dollars", r"(?<!\bin) (?<=[a-z]) [ ] (dollar|euro|pound)s \b"),
    ),
    Doubt(
        "has a currency between two numbers",
        Rule("a currency that either may have", "2 € 5", rf"\d [ ]? {MONEY} [ ] \d"),
    ),
    Doubt(
        "has a number that may be a time",
        Rule("a time with a dot", "at 10.30", rf"\b (at|until) [ ] \d\d?\.\d\d \b (?![ ]?{MONEY})"),
    ),
]
