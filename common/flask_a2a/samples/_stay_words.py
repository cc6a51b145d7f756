"""Finds a city and a number of nights in a sentence, and what else it holds."""

import re
from dataclasses import dataclass

CITIES = ["Berlin", "Lisbon", "London", "New York", "Oslo", "Paris", "Rome", "Sydney", "Tokyo"]

_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
COUNTS = {word: count for count, word in enumerate(_COUNTING.split(), start=1)}
COUNT = "|".join([r"\d+", *COUNTS])

CITY = re.compile(rf"\b({'|'.join(CITIES)})(?: city)?\b", re.IGNORECASE)
STAY = re.compile(
    rf"""
    (?<! [\w.−–-] )                     # Not the end of "2.5" or "-3".
    ({COUNT}|a) [ -]? (night|week)s? \b # "3 nights", "a week", "two-night"
    """,
    re.VERBOSE | re.IGNORECASE,
)
BARE_COUNT = re.compile(rf"({COUNT})(?:,? please)?[.!]*", re.IGNORECASE)  # "3, please."
# Numbers that ask for no more than the one room that is booked.
ONE_ROOM = re.compile(
    r"""
      \b (?: (?:1|one)\ )? room\ for\ (?:1|2|one|two) \b (?! [.,]\d )   # "a room for 2"
    | \b (?:1|one)\ rooms? \b                                           # "one room"
    | \b (?:1|2|one|two)\ (?: adults? | guests? | people | person ) \b  # "2 adults"
    """,
    re.VERBOSE | re.IGNORECASE,
)
NUMBER = re.compile(
    rf"""
      \S* \d \S*                                          # "$200", "2.5"
    | \b (?: {"|".join(COUNTS)} | [a-z]+teen | (?:twen|thir|for|fif|six|seven|eigh|nine)ty
           | zero | half | couple | dozen | hundred | thousand ) \b
    | \b a\ (?: day | fortnight | month ) \b              # "a week and a day"
    """,
    re.VERBOSE | re.IGNORECASE,
)
NEGATION = re.compile(r"\b(not|except)\b", re.IGNORECASE)  # "not Tokyo"
PLACE = re.compile(r"\bin (\w+)|\b(\w+) instead\b", re.IGNORECASE)  # "in Madrid", "Madrid instead"
WORD = re.compile(r"\w+(?:'\w+)?")

# Words that change nothing about a booking. Any other keeps an answer from being taken.
_FILLERS = """
    a an the in for to at of and it that is be will would i i'd i'll we we'd we'll me us let's
    please thanks thank you sorry hello hi yes no ok okay oh um then just only actually instead
    make change want need like book stay staying room hotel tonight total
    can could do go get have say sure fine good great
"""
FILLERS = set(_FILLERS.split())


@dataclass
class Wording:
    cities: list[str]
    stays: list[int]  # In nights.
    other_numbers: list[str]
    other_words: list[str]
    names_another_place: bool
    negates: bool


def read_wording(text: str) -> Wording:
    text = text.replace("’", "'")
    if bare := BARE_COUNT.fullmatch(text):
        text = f"{bare[1]} nights"
    rest = CITY.sub(" ", ONE_ROOM.sub(" ", STAY.sub(" ", text)))
    words = WORD.findall(NUMBER.sub(" ", rest))
    other_words = [word for word in words if word.lower() not in FILLERS]
    places = {after or before for after, before in PLACE.findall(text)}
    named = {city.lower() for city in CITY.findall(text)}
    return Wording(
        cities=[city for city in CITIES if city.lower() in named],
        stays=[_nights(count, unit) for count, unit in STAY.findall(text.lower())],
        other_numbers=[number.strip(",.!?") for number in NUMBER.findall(rest)],
        other_words=other_words,
        names_another_place=not places.isdisjoint(other_words),
        negates=bool(NEGATION.search(text)),
    )


def _nights(count: str, unit: str) -> int:
    number = 1 if count == "a" else int(count) if count.isdecimal() else COUNTS.get(count, 0)
    return number * 7 if unit == "week" else number
