"""After a request fails or the server goes away, the page catches up by itself."""

from itertools import count

import pytest
from playwright.sync_api import expect

from support import wire
from support.servers import LAB, free_port

pytestmark = pytest.mark.external


def fail_once(playground, url, number=1, status=None):
    """Makes the request with this number fail, on the network or with an HTTP status."""
    numbers = count(1)

    def handle(route):
        if next(numbers) != number:
            route.fallback()
        elif status:
            route.fulfill(status=status)
        else:
            route.abort()

    playground.page.route(url, handle)


@pytest.mark.parametrize("status", [None, 502])
def test_a_long_conversation_opens_whole_although_one_request_fails(playground, lab, status):
    texts, context = [f"note {number}" for number in range(6)], f"long-{status}"
    for text in texts:
        wire.Caller(lab).send(text, context=context)
    playground.open(lab)
    fail_once(playground, f"{lab}/", number=3, status=status)
    playground.open_by_id(context)
    expect(playground.tasks.locator(".artifact .text")).to_have_text(texts)
    expect(playground.page.get_by_role("button", name="Cancel")).to_have_count(0)
    expect(playground.problem).to_be_hidden()
    playground.expect_errors("Failed to load resource")


def test_a_task_that_has_not_been_fetched_yet_offers_no_cancel(playground, lab):
    task = wire.Caller(lab).send("done long ago")
    playground.open(lab)
    playground.page.route(f"{lab}/", lambda route: route.abort())
    playground.open_by_id(task["id"])
    expect(playground.problem).to_contain_text("cannot be reached")
    expect(playground.task.get_by_role("button")).to_have_text(["Copy id", "Get"])
    playground.expect_errors("net::ERR")


def test_a_call_that_crashes_the_agent_is_not_repeated_for_ever(playground, lab):
    task = wire.Caller(lab).send("never fetched")
    playground.open(lab)
    crash = {"error": {"code": -32603, "message": "The request crashed."}}
    playground.page.route(f"{lab}/", lambda route: route.fulfill(json=crash))
    playground.open_by_id(task["id"])
    expect(playground.problem).to_have_text("The request crashed.")
    expect(playground.tasks).to_have_count(0)


def test_while_a_message_waits_for_its_conversation_the_page_says_why(playground, lab):
    page = playground.page
    task = wire.Caller(lab).send("Hello", skill="greet")
    playground.open(lab)
    is_down = True
    page.route("**/*", lambda route: route.abort() if is_down else route.fallback())
    page.evaluate("(id) => (location.hash = `conversation=${id}`)", task["contextId"])
    expect(playground.problem).to_contain_text("cannot be reached")
    playground.send("Ann")
    expect(playground.box).to_be_empty()
    expect(playground.problem).to_contain_text("cannot be reached")
    is_down = False
    expect(playground.answer).to_have_text("Hello, Ann")
    expect(playground.problem).to_be_hidden()
    playground.expect_errors("net::ERR")


@pytest.mark.parametrize("path", ["agent-card.json", "conversations?*", "markdown?*"])
def test_the_card_the_list_and_the_formatting_come_although_a_request_fails(
    playground, showcase, path
):
    wire.Caller(showcase).send(f"**{path[:4]}**", skill="markdown")
    fail_once(playground, f"**/{path}")
    playground.open(showcase)
    playground.rows.get_by_text(f"**{path[:4]}**").click()
    expect(playground.formatted).to_have_text(path[:4])
    playground.expect_errors("Failed to load resource")


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_the_task_and_the_list_catch_up_when_the_server_is_back(playground, serve, version):
    port = free_port()
    server = serve(LAB, "--port", port, A2A_LEASE_SECONDS=6)
    playground.open(server.url, version)
    playground.send("never", "gated")
    expect(playground.answer).to_have_text("A")
    expect(playground.rows).to_contain_text(["working"])
    server.stop()
    expect(playground.list_note).to_contain_text("cannot be reached")
    serve(LAB, "--port", port)
    expect(playground.rows).to_contain_text(["failed"])
    playground.reaches("failed")
    expect(playground.problem).to_be_hidden()
    playground.expect_errors("Failed to load resource")  # A slow start also gives 503.


def test_a_running_task_that_had_to_wait_for_a_connection_is_followed_too(
    playground, lab, tmp_path
):
    for _ in range(5):
        wire.Caller(lab).start(str(tmp_path / "gate"), skill="gated", context="five at once")
    playground.open(lab)
    playground.open_by_id("five at once")
    expect(playground.tasks.locator(".artifact .text")).to_have_text(["A"] * 5)
    (tmp_path / "gate").touch()
    expect(playground.page.locator(".timeline .completed")).to_have_count(5)
