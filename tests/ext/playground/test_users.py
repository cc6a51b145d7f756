"""Tokens, and what the page says when it is not let in."""

import json
import re
import threading
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from playwright.sync_api import expect
from werkzeug import Response
from werkzeug.serving import make_server

from support.servers import LAB

pytestmark = pytest.mark.external


def test_a_new_token_is_a_new_empty_page(playground, serve):
    page = playground.page
    playground.open(serve(LAB, A2A_TOKENS="ann:one,bob:two").url)
    expect(playground.list_note).to_contain_text("Enter your token")
    playground.sign_in("one")
    playground.send("Ann's secret", "greet")
    playground.reaches("input-required")
    expect(playground.rows).to_have_count(1)
    playground.box.fill("Ann's draft")
    playground.sign_in("two")
    expect(playground.list_note).to_have_text("No conversations yet.")
    expect(playground.box).to_be_empty()
    assert "Ann's" not in page.content()
    playground.press("0.3")
    playground.send("Hello")
    playground.reaches("input-required")
    expect(playground.tasks.locator(".message.user .text")).to_have_text(["Hello"])
    expect(page.locator(".exchange")).to_have_count(1)
    assert {"taskId", "contextId"}.isdisjoint(
        json.loads(playground.request.text_content())["params"]["message"]
    )
    playground.sign_in("one")
    expect(playground.rows).to_contain_text(["Ann's secret"])
    playground.expect_errors("401")


def test_it_says_whether_the_token_or_the_agent_is_at_fault(playground, serve):
    server = serve("echo", A2A_TOKENS="ann:one")
    playground.open(server.url)
    expect(playground.list_note).to_contain_text("Enter your token")
    playground.send("hi")
    expect(playground.problem).to_contain_text("Enter your token")
    playground.sign_in("wrong")
    playground.press("Send")
    expect(playground.problem).to_contain_text("The token was refused")
    playground.expect_errors("401")
    server.stop()
    playground.press("Send")
    expect(playground.problem).to_contain_text("The agent cannot be reached")
    expect(playground.box).to_have_value("hi")
    playground.expect_errors("net::ERR")


def test_a_jwt_signs_in_and_an_expired_one_loses_no_message(playground, serve, request):
    key = ed25519.Ed25519PrivateKey.generate()
    public = jwt.get_algorithm_by_name("EdDSA").to_jwk(key.public_key(), as_dict=True)
    issuer = make_server("127.0.0.1", 0, Response(json.dumps({"keys": [public | {"kid": "k"}]})))
    threading.Thread(target=issuer.serve_forever, args=[0.01]).start()
    request.addfinalizer(issuer.shutdown)

    def token(seconds):
        claims = {"iss": "us", "aud": "lab", "sub": "alice", "exp": time.time() + seconds}
        return jwt.encode(claims, key, "EdDSA", {"kid": "k"})

    keys = f"http://127.0.0.1:{issuer.port}/keys"
    playground.open(serve(LAB, A2A_JWKS_URL=keys, A2A_JWT_ISSUER="us", A2A_JWT_AUDIENCE="lab").url)
    playground.sign_in(token(-3600))
    playground.send("Who am I?", "describe")
    expect(playground.problem).to_contain_text("The token was refused")
    playground.sign_in(good := token(3600))
    playground.press("Send")
    expect(playground.task).to_contain_text('"user":"alice"')
    expect(playground.rows).to_contain_text(["Who am I?"])
    assert '"alice"' in playground.run_curl("zsh", TOKEN=good)
    playground.expect_errors("401")


@pytest.mark.parametrize("version", ["1.0", "0.3", "0.1"])
def test_a_stranger_is_told_why_there_is_no_list_and_holds_a_conversation(
    playground, serve, version
):
    url = serve(LAB, A2A_PUBLIC_URL="https://agents.example").url
    playground.open(url, version)
    playground.expect_errors("403")
    expect(playground.list_note).to_contain_text("A2A_TOKENS")
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    playground.send("Ada")
    expect(playground.answer).to_have_text("Hello, Ada")
    playground.send("again", "repeat")
    expect(playground.answer).to_have_text("again")
    context = re.search(r'"(contextId|sessionId)": ?"(.*?)"', playground.request.text_content())[2]
    playground.open(url, version)
    playground.open_by_id(context)
    expect(playground.tasks).to_have_count(2)
    expect(playground.rows).to_have_count(0)
