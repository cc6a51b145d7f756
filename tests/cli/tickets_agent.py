"""A typed skill with fields named as the MCP tool's own arguments are, and its own question."""

from flask_a2a import Agent, InputRequired, Turn

app = Agent(__name__, "Tickets")


@app.skill
def close(task_id: int, answer: str, turn: Turn) -> dict[str, int]:
    if turn.text != "yes":
        raise InputRequired(f"Close {task_id} with {answer}?")
    return {"closed": task_id}


@app.skill
def reopen(ticket: int, turn: Turn) -> str:
    return f"Reopened: {turn.confirm(f'Reopen {ticket}?')}"
