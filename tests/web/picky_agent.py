"""Each skill takes another kind of input."""

from flask_a2a import Agent

app = Agent(__name__, "Picky Agent")
app.skill(id="repeat")(lambda turn: turn.text)
app.skill(id="look", input_modes=["image/*"])(lambda turn: turn.files[0].media_type)
app.skill(id="read", input_modes=["text/plain"])(lambda turn: turn.files[0].text)
