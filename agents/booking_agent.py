"""Pretends to book a hotel room, and asks for what is missing. It books nothing real.

It shows a task of several turns, and an answer made of text, data and a file.
Run it with: python booking_agent.py
"""

import re
import unicodedata
from typing import Any

from flask_a2a import Agent, File, InputRequired, Turn

app = Agent(__name__, "Booking Agent")

CITIES = ["Berlin", "Lisbon", "London", "New York", "Oslo", "Paris", "Rome", "Sydney", "Tokyo"]
MOST_NIGHTS, LONGEST_MESSAGE = 30, 500
WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
COUNTS = {str(count): count for count in range(1, MOST_NIGHTS + 1)}
COUNTS |= {word: count for count, word in enumerate(WORDS, start=1)} | {"a": 1}
# "2 or 3" and "twenty one" are taken whole, so that neither is misread as its last word.
COUNT = r"(?<![\w.-])(?<!\d,)(?:\S+ (?:or|to|-) |\w+ty )?[\w.-]+?"
STAY = re.compile(rf"({COUNT})(?:[ -]|(?<=\d))(night|week)s?\b")
# Words that change what their neighbours mean, as in "not Tokyo" and "half a week".
UNCLEAR = re.compile(r"\b(not|except|half|hundred)\b", re.IGNORECASE)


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
    text = " ".join(unicodedata.normalize("NFKC", turn.text).split())
    if "city" in data:
        text += f" in {str(data['city']).title()}"
    if "nights" in data:  # Some clients send 3 as 3.0.
        text += f" for {str(data['nights']).removesuffix('.0')} nights"
    if len(text) > LONGEST_MESSAGE:
        raise InputRequired(f"Please say that in under {LONGEST_MESSAGE} characters.")

    found: dict[str, Any] = {}
    cities = [city for city in CITIES if re.search(rf"\b{city}\b", text, re.IGNORECASE)]
    if cities or re.search(r"\bin [A-Z]", text):
        found["city"] = cities[0] if len(cities) == 1 else None
    if stays := STAY.findall(text.lower()):
        count, unit = stays[0]
        nights = COUNTS.get(count, 0) * (7 if unit == "week" else 1)
        found["nights"] = nights if len(stays) == 1 and 1 <= nights <= MOST_NIGHTS else None
    elif (bare := re.sub(r"(,? please)?[.!]*$", "", text.lower())) in COUNTS:
        found["nights"] = COUNTS[bare]
    return dict.fromkeys(found) if UNCLEAR.search(text) else found


if __name__ == "__main__":
    app.run(port=5003)
