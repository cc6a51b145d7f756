"""An agent with markup in every field that a page shows, and an extension that it requires."""

from flask_a2a import Agent, File, InputRequired

MARKUP = "</title></script><img src=x onerror=alert(1)><i>'\"&amp;{{ 1 }}"

app = Agent(__name__, MARKUP, MARKUP, extensions=[{"uri": "urn:test:needed", "required": True}])


@app.skill(name=MARKUP, description=MARKUP, examples=[MARKUP])
def ask_and_answer(turn):
    if not turn.memory:
        turn.memory["asked"] = True
        raise InputRequired(MARKUP)
    return turn.text, {MARKUP: 1}, File(MARKUP, MARKUP), File(url="javascript:alert(1)")
