"""The layers stand as docs/architecture.md says. `make lint` holds their order."""

import re
import runpy
import subprocess
import sys

from support.pages import example, read_page
from support.replies import sending
from support.servers import ROOT


def test_importing_the_core_loads_nothing_above_it():
    script = "import sys; from flask_a2a.core import Agent; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("flask_a2a.")}
    assert (ours, {"sqlite3", "dotenv", "requests"} & set(loaded)) == ({"core"}, set())


def test_the_reading_order_has_each_file_of_the_core():
    files = {path.name for path in ROOT.glob("common/flask_a2a/core/[a-z]*.py")}
    assert set(re.findall(r"^\| \S* ?\| \[(\w+\.py)\]", read_page("architecture"), re.M)) == files


def test_the_layer_in_the_docs_works(make_agent, tmp_path):
    (tmp_path / "quota.py").write_text(example("quota.py").replace("time.time() // 60", "0"))
    app = make_agent(tokens="ada:a,bo:b")
    app.skill(id="echo")(lambda turn: turn.text)
    runpy.run_path("quota.py")["install"](app.mount)

    def send(token, path="/message:send"):
        reply = app.test_client().post(path, json=sending(), headers={"X-API-Key": token})
        return reply.status_code

    assert [send("a") for _ in range(31)] == [200] * 30 + [503]
    assert (send("a", "/message:stream"), send("b")) == (503, 200)
