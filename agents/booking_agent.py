"""Pretends to book a hotel room, and asks for what is missing. It books nothing real.

It shows a task of several turns, and an answer made of text, data and a file.
Run it with: python booking_agent.py
"""

import json
import re
from typing import Any

from flask_a2a import Agent, File, InputRequired, Turn

app = Agent(__name__, "Booking Agent")

CITIES = ["Berlin", "Lisbon", "London", "New York", "Oslo", "Paris", "Rome", "Sydney", "Tokyo"]
MAX_NIGHTS, MAX_CHARACTERS = 30, 500


@app.skill(examples=["A room in Tokyo", "Two nights in Paris"])
def book(turn: Turn) -> tuple[str, dict[str, Any], File]:
    """Takes "3 nights in Tokyo", a half of that, or {"city": "Tokyo", "nights": 3}."""
    # Each answer calls this function afresh, and turn.memory holds what the earlier ones gave.
    # An answer with only the contextId starts a new task, which goes on from the waiting one.
    stay = turn.memory
    if not stay:
        stay.update(turn.waiting_memory)
    problem = ""
    try:
        stay.update(read_stay(turn.text, {} if turn.data is None else turn.data))
    except ValueError as error:
        problem = f'{error} Write it as "3 nights in Tokyo", or a half of that. '
    city, nights = stay.get("city"), stay.get("nights")
    if not city:
        known = f" The number of nights is {nights}." if nights else ""
        raise InputRequired(f"{problem}Which city? Choose one of {', '.join(CITIES)}.{known}")
    if not nights:
        raise InputRequired(f"{problem}How many nights in {city}? Say 1 to {MAX_NIGHTS}.")

    reference = f"DEMO-{turn.task_id}"
    confirmation = (
        f"A room in {city} for {nights} night{'s' if nights > 1 else ''}. Reference: {reference}\n"
        "This is a demonstration: nothing real was booked."
    )
    details = {"city": city, "nights": nights, "reference": reference, "real": False}
    return confirmation, details, File(f"{confirmation}\n", "confirmation.txt")


WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
COUNT = rf"(?P<nights>\d+|{'|'.join(WORDS)})"
NIGHTS, CITY = rf"(for )?{COUNT} nights?", rf"(in )?(?P<city>{'|'.join(CITIES).lower()})"
OPENING = "(book )?(a room )?"
FORMS = [
    f"{OPENING}{NIGHTS} {CITY}",
    f"{OPENING}{CITY}( {NIGHTS})?",
    f"{OPENING}{NIGHTS}",
    COUNT,  # Only alone, since "a room for 2" may be for two people.
    "(book )?(a room)?",
]


def read_stay(text: str, data: Any) -> dict[str, Any]:
    """What a message settles. Unless all of it fits, none of it counts."""
    if not isinstance(data, dict) or data.keys() - {"city", "nights"}:
        raise ValueError(f"I cannot use the data {json.dumps(data)[:60]}.")
    stay = read_words(text)
    for name in (name for name in data if data[name] is not None):
        given = read_words(str(data[name]).removesuffix(".0"))  # Some clients send 3 as 3.0.
        if given.keys() != {name} or stay.setdefault(name, given[name]) != given[name]:
            raise ValueError(f"I cannot use {str(data[name])[:60]!r} as the {name}.")
    return stay


def read_words(text: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"That is over the limit of {MAX_CHARACTERS} characters.")
    plain = " ".join(text.lower().replace(",", " ").split()).rstrip(".!").removesuffix(" please")
    fitting = [found.groupdict() for form in FORMS if (found := re.fullmatch(form, plain))]
    if not fitting:
        raise ValueError(f"I did not understand {text.strip()[:60]!r}.")
    stay: dict[str, Any] = {}
    if city := fitting[0].get("city"):
        stay["city"] = city.title()
    if count := fitting[0].get("nights"):
        stay["nights"] = WORDS.index(count) + 1 if count in WORDS else int(count)
        if not 1 <= stay["nights"] <= MAX_NIGHTS:
            raise ValueError(f"I cannot book {count} nights.")
    return stay


if __name__ == "__main__":
    app.run(port=5003)
