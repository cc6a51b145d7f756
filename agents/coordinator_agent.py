"""Reviews an expense report: the summarizer gives its gist while the math agent adds it up.

It shows an agent that finds other agents by skill, runs them in parallel, and passes a cancel on.
Run it with its team: flask-a2a serve coordinator math summarizer
Or start those two, and then: python coordinator_agent.py
COORDINATOR_AGENTS lists other URLs to use, and COORDINATOR_TOKEN is a bearer token for them.
"""

from typing import Any

from flask_a2a import Agent, Turn
from flask_a2a.samples.expenses import read_expenses, write_review
from flask_a2a.samples.teams import find_team

app = Agent(__name__, "Coordinator Agent")

EXAMPLE = """\
Trip to the Lisbon trade fair, 12 to 14 March 2026.
We met 9 customers at the fair, and 2 customers signed new contracts.
Flight: $412.30
Hotel, 2 nights: $1,250.00
Dinner with 4 customers: $186.45
Taxi on 2026-03-14: $38"""


@app.skill(examples=[EXAMPLE], input_modes=["text/plain", "text/*"])
def review(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Gives the gist and the total of an expense report."""
    sent = "\n".join([turn.text, *(file.text for file in turn.files)]).strip()
    # If a teammate asks a question, its answer calls this function again. So the report is kept.
    text = turn.memory.setdefault("report", sent)
    report = read_expenses(text)
    team = find_team(app.neighbours)  # A flask_a2a.Team, which has discovered each of its URLs.
    done = team.ask_all(turn, {"summarize": text, "sum": {"data": {"numbers": report.amounts}}})
    return write_review(report, gist=done["summarize"].text, added=done["sum"].data)


if __name__ == "__main__":
    app.run(port=5004)
