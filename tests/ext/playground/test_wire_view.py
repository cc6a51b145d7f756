"""The wire view, its version switch and its curl command."""

import json

import pytest
from playwright.sync_api import expect

from support import wire

pytestmark = pytest.mark.external
AWKWARD = """it's "quoted" $HOME `id` \\n !! 東京 🙂\n  second line"""


def streamed_text(printed):
    events = [json.loads(line[6:]) for line in printed.split("\n") if line.startswith("data: ")]
    return "".join(wire.text(wire.unwrap(event["result"])) for event in events)


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_the_wire_view_holds_the_very_text_that_was_sent(playground, lab, version):
    playground.open(lab, version)
    playground.page.get_by_label("Stream").uncheck()
    playground.add_json('{"9": 9007199254740993, "a": [2.0, {}, "]\\\\"]}')
    with playground.page.expect_response(f"{lab}/") as seen:
        playground.send(AWKWARD, "mirror")
    playground.reaches("completed")
    assert "9007199254740993" in seen.value.request.post_data
    assert playground.request.text_content() == seen.value.request.post_data
    assert playground.events.text_content() == seen.value.text()


def test_the_switch_makes_the_same_call_in_each_version(playground, lab):
    playground.open(lab)
    playground.send("same", "spell")
    for count, version in enumerate(wire.VERSIONS, 1):
        playground.press(version)
        expect(playground.tasks.locator(".artifact .text")).to_have_text(["same"] * count)
        playground.reaches("completed")
        request = json.loads(playground.request.text_content())
        assert request["method"] == wire.METHODS["stream"][count - 1]
        assert request["params"]["message"]["parts"] == [
            wire.Caller(lab, version).part("text", "same")
        ]


@pytest.mark.parametrize(("first", "then"), [("1.0", "0.1"), ("0.1", "1.0")])
def test_after_an_answer_the_switch_gets_the_task_and_starts_no_other(playground, lab, first, then):
    playground.open(lab, first)
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    playground.send("Ann")
    playground.reaches("completed")
    playground.press(then)
    expect(playground.request).to_contain_text(wire.METHODS["get"][wire.VERSIONS.index(then)])
    task = json.loads(playground.events.text_content())["result"]
    assert task["artifacts"][0]["parts"] == [wire.Caller(lab, then).part("text", "Hello, Ann")]
    expect(playground.tasks.locator(".artifact .text")).to_have_text(["Hello, Ann"])


@pytest.mark.parametrize("reloads", [False, True])
def test_a_task_from_0_1_is_fetched_and_canceled_in_0_3_once_that_is_chosen(
    playground, lab, reloads
):
    playground.open(lab, "0.1")
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    if reloads:
        playground.page.reload()
    else:
        playground.press("Get")
    expect(playground.page.get_by_text("Switching gets task")).to_be_visible()
    playground.press("0.3")
    expect(playground.exchange.locator(".version")).to_have_text("0.3")
    expect(playground.events).to_contain_text('"kind":"task"')
    playground.press("Cancel")
    playground.reaches("canceled")
    expect(playground.events).to_contain_text('"kind":"task"')
    expect(playground.tasks).to_have_count(1)


@pytest.mark.parametrize("shell", ["sh", "zsh"])
def test_in_0_1_each_run_of_a_copied_send_starts_a_new_task(playground, lab, shell):
    playground.open(lab, "0.1")
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    for _ in range(2):
        playground.box.clear()
        assert "Who are you?" in playground.run_curl(shell)
    playground.send("Ann")
    expect(playground.answer).to_have_text("Hello, Ann")


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_a_question_that_was_answered_elsewhere_keeps_its_history(playground, lab, version):
    playground.open(lab, version)
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    wire.Caller(lab).send("Bob", task=playground.task.locator("h3 code").get_attribute("title"))
    playground.send("Ann")
    expect(playground.problem).to_contain_text("no longer waits")
    expect(playground.tasks.locator(".text")).to_have_text(
        ["Hello", "Who are you?", "Bob", "Hello, Bob"]
    )
    expect(playground.box).to_have_value("Ann")


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_the_copied_command_gives_the_same_answer_in_a_shell(playground, lab, version):
    playground.open(lab, version)
    playground.send(AWKWARD)
    playground.reaches("completed")
    assert playground.answer.text_content() == AWKWARD
    assert streamed_text(playground.run_curl()) == AWKWARD


@pytest.mark.parametrize("version", ["1.0", "0.1"])
def test_the_copied_command_runs_in_zsh_whether_short_or_long(playground, lab, version):
    playground.open(lab, version)
    # Playwright's fill() slows down with each line, so the long text has few.
    for count, text in enumerate([AWKWARD, AWKWARD + AWKWARD.replace("\n", " ") * 1000], 1):
        playground.send(text)
        expect(playground.page.locator(".timeline .completed")).to_have_count(count)
        assert streamed_text(playground.run_curl("zsh")) == text


def test_the_command_is_copied_where_plain_http_hides_the_clipboard(playground, lab):
    playground.page.add_init_script("delete Navigator.prototype.clipboard")
    playground.open(lab)
    assert json.loads(playground.run_curl())["name"] == "Lab Agent"


def test_a_token_is_sent_but_never_shown_copied_or_stored(playground, serve):
    secret, page = "sesame-42", playground.page
    playground.open(serve("echo", A2A_TOKENS=f"ann:{secret}").url)
    playground.send("let me in")
    expect(playground.problem).to_contain_text("Enter your token")
    expect(page.get_by_label("Token")).to_be_focused()
    playground.expect_errors("401")
    page.get_by_label("Token").fill(f"“{secret}”")
    playground.press("Send")
    expect(playground.problem).to_contain_text("A token is ASCII")
    page.get_by_label("Token").fill(f" Bearer {secret} ")
    playground.press("Send")
    expect(playground.answer).to_have_text("Echo: let me in")
    expect(playground.exchange).to_contain_text("Authorization: Bearer $TOKEN")
    assert streamed_text(playground.run_curl(TOKEN=secret)) == "Echo: let me in"
    assert secret not in page.content() + page.url + playground.box.input_value()
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    assert page.evaluate("sessionStorage.length") == 0


def test_a_long_body_is_cut_short_and_is_saved_and_copied_whole(playground, lab):
    playground.open(lab)
    playground.attach("big.bin", bytes(150_000), "application/octet-stream")
    with playground.page.expect_request(f"{lab}/") as seen:
        playground.send(AWKWARD, "mirror")
    playground.reaches("completed")
    assert len(playground.request.text_content()) < 21_000
    _, saved = playground.download(playground.request.get_by_role("button", name="Save all"))
    assert saved == seen.value.post_data_buffer
    assert streamed_text(playground.run_curl()) == AWKWARD  # Too long for one shell argument.


def test_thousands_of_chunks_are_all_kept_but_drawn_only_on_demand(playground, lab):
    text = "0123456789" * 500
    playground.open(lab)
    playground.send(text, "spell")
    playground.reaches("completed")
    assert playground.answer.text_content() == text
    assert playground.events.count() < 50
    expect(playground.events.last).to_contain_text("TASK_STATE_COMPLETED")
    playground.page.get_by_text("Events 4931 to 5003").click()
    chunks = playground.page.locator(".fold[open] .event pre")
    expect(chunks).to_have_count(73)
    assert streamed_text("".join(f"data: {e}\n" for e in chunks.all_text_contents())) == text[-72:]
