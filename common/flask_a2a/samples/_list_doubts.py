"""What makes a typed list read in two ways."""

from ._dates import MONTH
from ._money import MONEY
from ._rules import Doubt, Rule

# Around a run of digits that stands alone, and is not one link of 1,2,3.
START = rf"""(?<![^\s;|=:("']) [-+]? (?: (?!\d) {MONEY} [-+]? )?"""
END = r"(?! ,\S | \.?\d )"
# A longer run is over the limit on digits, so it can only be a list.
GROUPS = "{1,333}"
LETTER = "[A-Za-z]"

THOUSANDS = Doubt(
    "may hold a thousands separator. Write 1000 for one number, or 1, 234 for two",
    Rule(
        "groups after commas",
        "1,234.5",
        rf"{START} [1-9]\d?\d? (,\d\d){{0,333}} ([,']\d{{3}}){GROUPS} (\.\d+)? {END}",
    ),
    Rule(
        "groups after spaces",
        "1 234",
        rf"{START} (?<!\d[ ]) [1-9]\d?\d? ([ ]\d{{3}}){GROUPS} (\.\d+)? (?! [ ]?\d | \.\d )",
    ),
    Rule("a group that starts with 0", "5,1,000", r"\b [1-9]\d?\d? [, ] 0\d\d \b"),
)
DECIMAL_COMMA = Doubt(
    "may hold a decimal comma. Write 1.5 for one number, or 1, 5 for two",
    Rule(
        "one comma between digits",
        "1.234,5",
        rf"{START} ( \d+ | [1-9]\d?\d? (\.\d{{3}})+ ) ,\d+ {END}",
    ),
)
ARITHMETIC = Doubt(
    'is arithmetic. Send the expression alone, as in 2 * 3, for the skill "calculate"',
    Rule(
        "an operator between numbers",
        "5 - 3",
        r"""( \b\d+ | \) )
            ( [ ]* (\*\*?|[×÷^]) [ ]* | [ ]+ ([-/%x] | times | \w+ed[ ]by) [ ]+ )
            [-(.]* \d+""",
        needs="[-*/%×÷^A-Za-z]",
    ),
    Rule(
        "an operator at a bracket",
        "2(3+4)",
        r"[\d)] ( [ ]?[-/%][ ]?\( | \(\d ) | -\(\d",
        needs="[(]",
    ),
    Rule(
        "a tight operator outside a list",
        "what is 10/2?",
        r"""\A (?= ([a-z:']+[ ])* [-+/%\d.() =?]* \Z )    # Words, and then only an expression.
            .*? [\d)] ( - | [ ]?[/%] ) [ ]? [-.]? \d+""",
    ),
    Rule(
        "an operation in words",
        "multiply 3 and 4",
        r"\b (subtract | multiply | divide | (product|average|mean|root)[ ]of) [ ] -?\d+",
        needs=LETTER,
    ),
    Rule("a power in words", "3 squared", r"\d [ ] (squared|cubed) \b", needs=LETTER),
    Rule(
        "a function", "sqrt(16)", r"\b (sqrt|abs|pow|min|max|mean|prod) \( \[? -?\d+", needs="[(]"
    ),
)
SHORTHAND = Doubt(
    "may stand for other numbers. Write each one in full",
    Rule(
        "a scale in words",
        "2 million",
        r"\d [ ] (hundred|thousand|[mb]illion|trillion) \b",
        needs=LETTER,
    ),
    Rule(
        "a range",
        "from 1 to 10",
        r"\b ( (from|of|sum|numbers) [ ]\d+[ ] (to|through) [ ] | range\( ) \d+",
        needs=LETTER,
    ),
    Rule("an ellipsis", "1, 2, ..., 10", r"\d [ ]? [,+] [ ]? \.{3} [ ,+]* \d+"),
)
NEGATIVE = Doubt(
    "may be a negative number. Write -5 if it is, and 5 if it is not",
    Rule(
        "a loose minus", "minus 5", r"(?<![a-z-]) (-|minus|negative) [ ]+ \.?\d+", needs="[-A-Za-z]"
    ),
    Rule("a minus behind", "5-", r"\b \d+ - (?![^\s,;])", needs="-"),
    Rule("an accountant's brackets", "(5)", r"\( (?<!\w\() [\d.]+ \)"),
)
NOT_TO_BE_ADDED = Doubt(
    "may be a line's number, a date, a heading or a total. Send only what is to be added",
    Rule("a numbered line", "1. Rent", r"^ [ ]* \d+ [.)] [ ]+ \S+"),
    Rule(
        "a number in a heading",
        "Week 3\n10\n20",
        r"""\A (?= .*\n \s* [-\d.;\t]+ $ )      # The next line has only numbers,
            (?= .* [a-z]{3} )                   # and this one has a word.
            .* [ ] \(? \d+ \b (?![-/.:])""",
    ),
    Rule(
        "a year in a title",
        "Sales 2024\nAmount\n10",
        r"""\A (?= .*\n [\s;]* [a-z][^\d\n]* \n \D*\d )    # A heading follows, and then numbers.
            .* [ ] \(? (19|20)\d\d \b (?![-/.])""",
    ),
    Rule(
        "a total's line",
        "10\n20\nMonthly total: 30",
        r"""\n [ \t,;|"]* ( ([a-z]+[ ]|sub)? totals?\b | sum[:;,\t] ) .* \d""",
    ),
    Rule("a sum with its result", "1 + 2 = 3", r"\+ [ ]? [\d.]+ [ ]? = [ ]? -?\d+"),
    Rule(
        "a day beside an amount",
        "Jan 5: 40",
        rf"\b ( {MONTH}[ ]\d\d? | \d\d?[ ]{MONTH} ) [\t;:] [ ]* -?\d+",
        needs=LETTER,
    ),
)

DOUBTS = [THOUSANDS, DECIMAL_COMMA, ARITHMETIC, SHORTHAND, NEGATIVE, NOT_TO_BE_ADDED]
