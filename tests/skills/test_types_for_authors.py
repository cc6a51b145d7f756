"""The forms of a skill in the docs work, and type checkers accept them."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from flask_a2a import File
from flask_a2a.testing import connect
from support.pages import example

FORMS = example("typed_forms.py")
DIRECT_CALLS = """
price: Decimal = quote(Order(item="tea", count=1)).price
loud: str = shout("a")
shout(12345)
"""


def test_each_documented_form_works():
    Path("forms.py").write_text(FORMS)
    forms = runpy.run_path("forms.py")
    assert forms["shout"]("direct") == "DIRECT"
    with connect(forms["app"]) as agent:
        assert agent.send("item=tea count=2", skill="quote").data == {"price": "5.00"}
        assert (
            agent.send("lines=1", files=[File("a\nb", "a.txt")], skill="first_lines").text == "a\n"
        )
        asked = agent.send("hi", skill="reorder")
        assert agent.send(data={"item": "tea", "count": 1}, task=asked).text == "Ordered tea."
        assert agent.send("0.01", skill="later").text == "Done."
        assert agent.send("abc", skill="spell").text == "abc"


@pytest.mark.external
@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_a_type_checker_finds_only_the_one_wrong_call(checker):
    source = FORMS + DIRECT_CALLS
    Path("forms.py").write_text(source)
    ran = subprocess.run(
        [sys.executable, "-m", *checker, "forms.py"], capture_output=True, text=True
    )
    errors = [line for line in ran.stdout.splitlines() if " error: " in line]
    assert len(errors) == 1 and f"forms.py:{source.count(chr(10))}:" in errors[0], (
        ran.stdout + ran.stderr
    )
