"""Adds up a list of numbers exactly, and works out arithmetic.

It shows two skills in one agent, data and file parts, and how to choose a skill by content.
Run it with: python math_agent.py
"""

from typing import Any

from flask_a2a import Agent, Message, Turn
from flask_a2a.samples import arithmetic, numbers


class MathAgent(Agent):
    def choose_skill(self, message: Message) -> str:
        """The caller's skillId wins. With none, an expression is worked out and a list is added."""
        is_chosen = (message.metadata or {}).get("skillId") is not None
        is_only_text = message.data is None and not message.files
        if not is_chosen and is_only_text and arithmetic.is_expression(message.text):
            return "calculate"
        return super().choose_skill(message)


app = MathAgent(__name__, "Math Agent")


@app.skill(id="sum", examples=["5018, 1, 5, 6 ,a,b,c"], input_modes=["text/*", "application/json"])
def add_up(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Adds up the numbers in a text, in a text or CSV file, or in {"numbers": [1, 2]}."""
    files = [file.text for file in turn.files]
    # To refuse, a skill raises flask_a2a.Rejected("why"), as add_up does for unclear input.
    words, data = numbers.add_up(turn.text, *files, data=turn.data)
    return words, data  # A text part for people, and a data part for programs.


@app.skill(examples=["2 * (3 + 4)", "2 ** 100 / 8"], input_modes=["text/plain"])
def calculate(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Works out an expression made of numbers, + - * / % ** and parentheses."""
    return arithmetic.work_out(turn.text, *(file.text for file in turn.files))


if __name__ == "__main__":
    app.run(port=5018)
