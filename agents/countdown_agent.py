"""Counts down, one step a second.

It shows long work: poll it, stream it, cancel it, or have it call a webhook.
Run it with: python countdown_agent.py
For webhooks: A2A_PUSH_HOSTS=127.0.0.1 python countdown_agent.py
"""

import re

from flask_a2a import Agent, Rejected, Turn

app = Agent(__name__, "Countdown Agent")

LONGEST = 240  # Within the time that a task is given, A2A_TASK_TIMEOUT.
REQUEST = re.compile(r"(count down from )?(?P<seconds>\d{1,3})( seconds?)?[.!]?")


@app.skill(examples=["3", "count down from 10"])
def countdown(turn: Turn) -> str:
    """Counts down from a number of seconds, reporting each one."""
    asked = REQUEST.fullmatch(turn.text.strip().lower())
    if not asked or int(asked["seconds"]) > LONGEST:
        form = f"Send a whole number of seconds from 0 to {LONGEST}, such as 5."
        raise Rejected(f"I cannot count down from {turn.text[:60]!r}. {form}")
    for left in range(int(asked["seconds"]), 0, -1):
        turn.progress(f"{left}…")
        turn.sleep(1)  # Unlike time.sleep, this stops the skill as soon as the task is canceled.
    return "Liftoff!"


if __name__ == "__main__":
    app.run(port=5002)
