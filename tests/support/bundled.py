"""A bundled agent in this process, behind the package's own client."""

import runpy
from contextlib import contextmanager

from flask_a2a.testing import connect
from support.servers import ROOT


@contextmanager
def bundled(name):
    with connect(runpy.run_path(str(ROOT / "agents" / f"{name}_agent.py"))["app"]) as agent:
        yield agent


def refusal(task):
    assert task.state == "rejected", task.text or task.message
    return task.message
