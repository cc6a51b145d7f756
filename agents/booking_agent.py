"""Pretends to book a hotel room, and asks for what is missing. It books nothing real.

It shows a task of several turns, and an answer made of text, data and a file.
Run it with: python booking_agent.py
"""

import re
from typing import Any

from flask_a2a import Agent, File, InputRequired, Rejected, Turn

app = Agent(__name__, "Booking Agent")

CITIES = ["Berlin", "Lisbon", "London", "New York", "Oslo", "Paris", "Rome", "Sydney", "Tokyo"]
MOST_NIGHTS, LONGEST_MESSAGE = 30, 2000
WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
COUNTS = {str(count): count for count in range(1, MOST_NIGHTS + 1)}
COUNTS |= {word: count for count, word in enumerate(WORDS, start=1)} | {"a": 1}
# "2 or 3" and "twenty one" are taken whole, so that neither is misread as its last word.
NIGHTS = re.compile(r"((?:\S+ (?:or|to|-) |\w+ty )?[^\s(]+?)[ -]?nights?\b")


@app.skill(examples=["A room in Tokyo", "Two nights in Paris"])
def book(turn: Turn) -> tuple[str, dict[str, Any], File]:
    """Takes a city and a number of nights, in words or as {"city": "Tokyo", "nights": 3}."""
    # Each answer calls this function afresh. turn.memory holds what the earlier ones gave.
    booking = turn.memory
    booking.update(understand(turn))
    if not booking.get("city"):
        raise InputRequired(f"Which city? Choose one of {', '.join(CITIES)}.")
    if not booking.get("nights"):
        raise InputRequired(f"How many nights in {booking['city']}? Say 1 to {MOST_NIGHTS}.")

    city, nights, reference = booking["city"], booking["nights"], f"DEMO-{turn.task_id}"
    confirmation = (
        f"A room in {city} for {nights} night{'s' if nights > 1 else ''}. Reference: {reference}\n"
        "This is a demonstration: nothing real was booked."
    )
    details = {"city": city, "nights": nights, "reference": reference, "real": False}
    return confirmation, details, File(f"{confirmation}\n", "confirmation.txt")


def understand(turn: Turn) -> dict[str, Any]:
    """What this message settles. A value that is unclear is None, and so is asked for again."""
    data = {} if turn.data is None else turn.data
    if not isinstance(data, dict):
        raise InputRequired('Send data as one object, such as {"city": "Tokyo", "nights": 3}.')
    text = " ".join(f"{turn.text} {data.get('city', '')}".lower().split())
    if len(text) > LONGEST_MESSAGE:
        raise InputRequired(f"Please say that in under {LONGEST_MESSAGE} characters.")
    if text.strip(".!") in ("cancel", "stop", "never mind"):
        raise Rejected("Nothing was booked.")

    cities = {city for city in CITIES if re.search(rf"\b{city.lower()}\b", text)}
    counts = NIGHTS.findall(text) or re.findall(r"^(\w+)(?:,? please)?[.!]?$", text)
    if "nights" in data:
        counts = [str(data["nights"]).removesuffix(".0")]  # Some clients send every number so.
    elif "night" not in text:
        counts = [count for count in counts if count in COUNTS]
    found: dict[str, set[Any]] = {"city": cities, "nights": set(map(COUNTS.get, counts))}
    return {name: each.pop() if len(each) == 1 else None for name, each in found.items() if each}


if __name__ == "__main__":
    app.run(port=5003)
