"""The lab agent's skills, in a site that has a login of its own and gives the agent no callback."""

import runpy
from pathlib import Path

from flask import Flask, abort, request

from flask_a2a import A2A

app = Flask(__name__)


@app.before_request
def require_login():
    if request.cookies.get("user") not in ("ada", "bo"):
        abort(401)


agent = A2A("Lab Agent")
agent.skills.update(runpy.run_path(str(Path(__file__).with_name("lab_agent.py")))["app"].skills)
agent.init_app(app, "/agent")
