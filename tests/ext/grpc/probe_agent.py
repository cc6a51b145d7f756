"""Shows what reached it over gRPC."""

from flask import request

from flask_a2a import Agent, Failed


def headers_as_user(request):
    names = ["Idempotency-Key", "traceparent", "X-Team", "Host", "Content-Type"]
    return "|".join(request.headers.get(name, "") for name in names)


app = Agent(
    __name__,
    "Probe Agent",
    extensions=[{"uri": "urn:test:polite"}],
    card_fields={"notInTheSpec": True},
    auth_callback=headers_as_user,
    max_body_bytes=10_000,
)


@app.before_request
def answer_in_the_agents_place():
    if request.headers.get("X-Login"):
        return "<h1>Log in</h1>", int(request.headers["X-Login"])


@app.skill
def show(turn):
    return repr(turn.data)


@app.skill(extended=True)
def user(turn):
    return turn.user


@app.skill
def huge(turn):
    return {"n": 10**400}


@app.skill(task=False)
def wordy(turn):
    raise Failed("世界" * 10_000)
