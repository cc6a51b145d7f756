"""An agent with each kind of answer that the page draws, and each kind of field."""

import io
import wave
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from flask_a2a import Agent, Failed, File, InputRequired

app = Agent(__name__, "Showcase Agent")


class Address(BaseModel):
    city: str
    floor: int = 0


@app.skill
def repeat(turn):
    return turn.text


@app.skill(output_modes=["text/markdown"], examples=["Some **bold** words"])
def markdown(turn):
    return turn.text


@app.skill(output_modes=["text/markdown"], task=False)
def bare_markdown(turn):
    return turn.text


@app.skill(output_modes=["text/markdown"])
def lines(turn):
    yield from turn.text.splitlines(keepends=True)


@app.skill(input_modes=["*/*"])
def nameless(turn):
    """Gives back each file, without its name."""
    return tuple(File(file.content, media_type=file.media_type) for file in turn.files)


@app.skill
def link(turn):
    return File(url=turn.text, media_type="image/png")


@app.skill
def sound(turn):
    with wave.open(content := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes([128]) * 8000)
    return File(content.getvalue(), media_type="audio/wav")


@app.skill
def report(turn):
    days = [{"day": number, "note": "n" * 60} for number in range(int(turn.text))]
    return "The sum is 496.", {"sum": 496, "days": days}


@app.skill(examples=["never"])
def tools(turn):
    """Reports two steps, and a third once the file that the text names exists."""
    turn.progress("Calling look_up")
    turn.progress("Calling add_up")
    while not Path(turn.text).exists():
        turn.sleep(0.02)
    turn.progress("Calling round_off")
    return "Done."


@app.skill
def forever(turn):
    turn.sleep(200)


@app.skill
def flaky(turn):
    if not Path(turn.text).exists():
        raise Failed("Not yet.")
    return "It worked."


@app.skill
def order(
    item: str,
    count: int,
    price: Decimal,
    size: Literal["small", "large"],
    day: date,
    at: datetime,
    to: Address,
    tags: list[str],
    extras: list[Literal["milk", "sugar"]],
    codes: dict[str, int] | None = None,
    gift: bool = False,
    urgent: bool | None = None,
    weight: float = 1.5,
) -> dict:
    return locals()


@app.skill
def label(
    code: Annotated[str, Field(pattern="^[A-Z]+$")],
    title: Annotated[str, Field(max_length=3)],
    copies: Annotated[int, Field(gt=0)],
    printer: str,
    notes: Annotated[list[str], Field(default_factory=list, max_length=1)],
) -> str:
    return f"{copies} of {code} {title} on {printer}, with {notes}"


@app.skill
def deliver(turn):
    if not turn.data:
        raise InputRequired("Where to?", schema=Address)
    return f"Sent to {turn.data['city']}."
