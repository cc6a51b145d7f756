"""Pretends to book a hotel room, and asks for what is missing. It books nothing real.

It shows a task of several turns, and an answer made of text, data and a file.
Run it with: python booking_agent.py
"""

from typing import Any

from flask_a2a import Agent, File, InputRequired, Turn
from flask_a2a.samples.stays import CITIES, MOST_NIGHTS, read_stay

app = Agent(__name__, "Booking Agent")


@app.skill(examples=["A room in Tokyo", "Two nights in Paris"])
def book(turn: Turn) -> tuple[str, dict[str, Any], File]:
    """Takes a city and a number of nights, in words or as {"city": "Tokyo", "nights": 3}."""
    # Each answer calls this function afresh. turn.memory holds what the earlier ones gave.
    stay, problem = read_stay(turn.message, turn.memory, turn.history)
    turn.memory.update(stay)
    city, nights = stay["city"], stay["nights"]
    if not city:
        raise InputRequired(f"{problem} Which city? Choose one of {', '.join(CITIES)}.".strip())
    if not nights:
        raise InputRequired(f"{problem} How many nights in {city}? Say 1 to {MOST_NIGHTS}.".strip())

    reference = f"DEMO-{turn.task_id}"
    confirmation = (
        f"A room in {city} for {nights} night{'s' if nights > 1 else ''}. Reference: {reference}\n"
        "This is a demonstration: nothing real was booked."
    )
    details = {"city": city, "nights": nights, "reference": reference, "real": False}
    return confirmation, details, File(f"{confirmation}\n", "confirmation.txt")


if __name__ == "__main__":
    app.run(port=5003)
