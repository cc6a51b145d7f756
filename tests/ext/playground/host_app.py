"""An app with a login and a security policy of its own, and an agent under a prefix.

Its argument is the port.
"""

import sys

from flask import Flask, session
from flask_talisman import Talisman
from flask_wtf import CSRFProtect

from flask_a2a import A2A

support = A2A("Support Agent", auth_callback=lambda request: session.get("user"))


@support.skill(output_modes=["text/markdown"], input_modes=["*/*"])
def orders(turn):
    return f"There are no orders for **{turn.user}**.", *turn.files


app = Flask(__name__)
app.secret_key = "for this test alone"
support.init_app(app, url_prefix="/agents/support")
Talisman(app, force_https=False)
CSRFProtect(app).exempt(app.blueprints["flask_a2a/agents/support"])


@app.get("/login")
def login():
    session["user"] = "ann"
    return "Hello"


@app.get("/favicon.ico")
def no_icon():
    return "", 204


if __name__ == "__main__":
    app.run(port=int(sys.argv[1]))
