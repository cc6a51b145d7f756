"""The routes that the page has besides A2A: conversations, and Markdown."""

import re
import subprocess
import sys

import pytest
import requests

from flask_a2a.ext.playground.markdown import MOST_CHARACTERS, to_html
from support.deployments import STORES, deploy
from support.wire import Caller

ANN, BOB = ({"Authorization": f"Bearer {name}s-secret"} for name in ("ann", "bob"))
TOKENS = "ann:anns-secret,bob:bobs-secret"


@pytest.mark.parametrize("store", STORES)
def test_each_user_is_given_their_own_conversations_and_no_others(store, tmp_path):
    with deploy(store, tmp_path, servers=1, A2A_TOKENS=TOKENS) as lab:
        ann = Caller(lab.urls[0], headers=ANN)

        def ask(route, user, **query):
            url = f"{lab.urls[0]}/playground/{route}"
            return requests.get(url, query, headers=user, timeout=30)

        ann.send([{"data": {"city": "Oslo"}}], skill="mirror")
        params = ann.params(
            "never", "gated", context="c", configuration={"returnImmediately": True}
        )
        running = ann.call("send", params)["task"]["id"]
        later = ann.send("later", context="c")["id"]
        page = ask("conversations", ANN).json()
        rows = [(row["title"], row["tasks"], row["state"]) for row in page["conversations"]]
        assert rows == [("never", 2, "working"), ("city: Oslo", 1, "completed")]
        assert page["total"] == 2
        assert (
            ask("conversations", ANN, skip=1).json()["conversations"] == page["conversations"][1:]
        )
        tasks = [
            {"id": running, "knownAs": running, "state": "working"},
            {"id": later, "knownAs": later, "state": "completed"},
        ]
        for given, chosen in [("c", tasks[1]), (running, tasks[0]), (running[-8:], tasks[0])]:
            found = ask("conversation", ANN, id=given).json()
            assert found == {"contextId": "c", "tasks": tasks, "chosen": chosen}
        message_id = params["message"]["messageId"]
        assert ask("running", ANN, id=message_id).json() == {"taskId": running}

        assert ask("conversations", BOB).json()["conversations"] == []
        for route, given in [
            ("conversation", "c"),
            ("conversation", later),
            ("conversation", later[-8:]),
            ("running", message_id),
        ]:
            assert ask(route, BOB, id=given).status_code == 404
        assert ask("conversation", ANN).status_code == 404


def test_every_route_but_the_files_needs_the_token(make_agent):
    client = make_agent(tokens=TOKENS).test_client()
    for route in ("conversations", "conversation", "running"):
        assert client.get(f"/playground/{route}").status_code == 401
    assert client.post("/playground/markdown", json={"text": "*a*"}).status_code == 401


@pytest.mark.parametrize("query", ["skip=-1", "skip=x", f"skip={2**70}", "id=%00"])
def test_a_bad_query_is_refused_by_name(shared_client, query):
    reply = shared_client().get(f"/playground/conversations?{query}")
    assert reply.status_code == 400
    assert query.partition("=")[0] in reply.json["error"]["message"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"text": "*" * MOST_CHARACTERS}, 200),
        ({"text": "*" * (MOST_CHARACTERS + 1)}, 413),
        ({"text": 1}, 400),
        ([], 400),
    ],
)
def test_markdown_is_a_text_within_a_limit(shared_client, body, status):
    assert shared_client().post("/playground/markdown", json=body).status_code == status


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 = 24, and 2**3 + (1+1)**2 = 12",
        "snake_case_name\n  indented",
        "<script>alert(1)</script> <img src=x>",
        "[a](javascript:alert(1)) [b](/health) [c](data:text/html,x)",
        "[a]: http://127.0.0.1/\n\n[a]",
    ],
)
def test_sums_html_and_links_that_are_not_to_the_web_stay_text(text):
    assert set(re.findall(r"<(\w+)", to_html(text))) <= {"p", "br"}


def test_markdown_gives_no_raw_html_image_or_style():
    html = to_html("**<b>** ![a](http://127.0.0.1/a.png)\n\n|n|\n|-:|\n|1|")
    assert "<strong>&lt;b&gt;</strong>" in html
    assert ' <a href="http://127.0.0.1/a.png" target="_blank" rel="noreferrer">a</a>' in html
    assert '<td class="right">1</td>' in html


@pytest.mark.parametrize(
    ("text", "words"),
    [("![](http://a/b.png)", "picture"), ("[![badge](http://a/c.png)](http://a/b.png)", "badge")],
)
def test_an_image_with_no_words_or_inside_a_link_is_one_link(text, words):
    link = f'<a href="http://a/b.png" target="_blank" rel="noreferrer">{words}</a>'
    assert to_html(text) == f"<p>{link}</p>\n"


def test_the_markdown_library_is_not_loaded_at_the_start():
    code = "import sys, flask_a2a.ext.playground; sys.exit('markdown_it' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
