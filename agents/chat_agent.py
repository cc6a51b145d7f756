"""Chats, and can work out arithmetic and tell the time anywhere.

It shows a model that calls tools, and that remembers the conversation.
Set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL, and run it with: python chat_agent.py
"""

from collections.abc import Iterator
from datetime import datetime
from decimal import Context, Decimal, Inexact
from typing import Literal
from zoneinfo import ZoneInfo

from flask_a2a import Agent, Rejected, Turn
from flask_a2a.llm import Model

app = Agent(__name__, "Chat Agent")
model = Model()
PROMPT = "You are a helpful assistant. Use your tools for arithmetic and for the time. Be brief."


@app.skill(examples=["What is 1234 * 5678?", "What time is it in Tokyo?"])
def chat(turn: Turn) -> Iterator[str]:
    """Answers a question, or carries on a conversation."""
    yield from model.chat(turn, PROMPT, tools=[calculate, current_time])


# A tool is a typed function. The model is shown its name, its docstring and its parameters.


def calculate(a: Decimal, operator: Literal["+", "-", "*", "/"], b: Decimal) -> str:
    """Adds, subtracts, multiplies or divides two numbers."""
    exact = Context(prec=50, traps=[])
    work = {"+": exact.add, "-": exact.subtract, "*": exact.multiply, "/": exact.divide}
    if not (result := work[operator](a, b)).is_finite():
        raise Rejected(f"{a} {operator} {b} has no result.")
    return f"The result is{' about' if exact.flags[Inexact] else ''}: {result}"


def current_time(zone: str) -> str:
    """Gives the date and the time in an IANA time zone, such as Asia/Tokyo."""
    try:
        return f"{datetime.now(ZoneInfo(zone)):%A %Y-%m-%d %H:%M}"
    except (KeyError, ValueError, OSError):
        # The model is told these words, and can try again.
        raise Rejected("That is no time zone. Give one such as Europe/Paris.") from None


if __name__ == "__main__":
    app.run(port=5006)
