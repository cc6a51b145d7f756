"""Talking to an agent in the browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support import wire
from support.servers import LAB

pytestmark = pytest.mark.external
each_version = pytest.mark.parametrize("version", wire.VERSIONS)
MARKED_UP = Path(__file__).with_name("marked_up_agent.py")


@each_version
def test_an_answer_streams_in_and_its_states_make_a_timeline(playground, lab, tmp_path, version):
    playground.open(lab, version)
    playground.send(str(tmp_path / "gate"), "gated")
    expect(playground.answer).to_have_text("A")
    expect(playground.task).to_contain_text("at the gate")
    playground.press("Get")
    expect(playground.events).to_have_count(1)
    (tmp_path / "gate").touch()
    expect(playground.states).to_have_text(["submitted", "working", "completed"])
    expect(playground.answer).to_have_text("AB")


@each_version
def test_a_running_task_can_be_canceled(playground, lab, version):
    playground.open(lab, version)
    playground.send("never", "gated")
    expect(playground.answer).to_have_text("A")
    playground.press("Cancel")
    playground.reaches("canceled")
    expect(playground.events).to_contain_text("canceled", ignore_case=True)
    expect(playground.task.get_by_role("button", name="Cancel")).to_be_hidden()


def test_a_double_click_on_cancel_leaves_the_task_canceled(playground, showcase):
    playground.open(showcase)
    playground.send("work", "forever")
    playground.reaches("working")
    cancel = playground.task.get_by_role("button", name="Cancel")
    playground.double_click(cancel, between=lambda: playground.reaches("canceled"))
    playground.send("next", "repeat")
    expect(playground.answer).to_have_text("next")
    expect(playground.tasks).to_have_count(2)


def test_a_double_click_presses_neither_a_button_twice_nor_the_one_that_takes_its_place(
    playground, site
):
    playground.open(f"{site}/math")
    for name in ("a.csv", "b.csv"):
        playground.attach(name, b"1", "text/csv")
    attached = playground.page.get_by_label("Attached files").get_by_role("listitem")
    attached.first.get_by_role("button").dblclick()
    expect(attached).to_have_text(["b.csv×"])
    playground.page.locator(".examples button").first.dblclick()
    playground.reaches("completed")
    expect(playground.tasks).to_have_count(1)


def test_an_example_pins_no_skill_and_a_message_names_the_skill_that_it_chose(playground, site):
    playground.open(f"{site}/math")
    playground.press("2 * (3 + 4)")
    expect(playground.answer).to_contain_text("14")
    playground.send("1, 2, 3")
    expect(playground.answer).to_contain_text("The sum is: 6")
    playground.send("1, 2, 3", "calculate")
    playground.reaches("rejected")
    expect(playground.task.locator(".user h4")).to_have_text("You, to the skill calculate")


@each_version
@pytest.mark.parametrize("stream", [True, False])
def test_the_next_message_answers_a_question(playground, lab, version, stream):
    playground.open(lab, version)
    playground.page.get_by_label("Stream").set_checked(stream)
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    playground.send("Ann")
    expect(playground.answer).to_have_text("Hello, Ann")
    expect(playground.tasks.locator(".message .text")).to_have_text(
        ["Hello", "Who are you?", "Ann"]
    )


@pytest.mark.parametrize("way_out", ["Cancel", "Start a new task instead"])
def test_a_question_can_be_left_unanswered(playground, lab, way_out):
    playground.open(lab)
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    playground.press(way_out)
    expect(playground.page.get_by_text("answers task")).to_be_hidden()
    playground.send("something else", "repeat")
    expect(playground.answer).to_have_text("something else")


@each_version
def test_tasks_share_a_conversation_until_the_user_starts_over(playground, lab, version):
    playground.open(lab, version)
    playground.send("first", "repeat")
    playground.reaches("completed")
    playground.send("second", "describe")
    expect(playground.task).to_contain_text('"history":[["user","first"],["agent","first"]]')
    playground.press("Start over")
    playground.send("third")
    expect(playground.tasks).to_contain_text('"history":[]')


@each_version
def test_a_file_and_json_go_and_come_back_unchanged(playground, lab, version):
    content = bytes(range(256)) * 4
    playground.open(lab, version)
    playground.attach("résumé 1.bin", content, "application/octet-stream")
    playground.add_json("[1, 2.0,\n 9007199254740993]")
    playground.send("with text", "mirror")
    result = playground.task.locator(".artifact")
    expect(result.locator(".data")).to_have_text('{"got":[1,2.0,9007199254740993]}')
    assert playground.download(result.get_by_role("button")) == ("résumé 1.bin", content)


@pytest.mark.parametrize(
    ("skill", "text", "shown"),
    [("end", "fail", "the author's words"), ("direct", "hi", "Direct: hi")],
)
def test_a_reason_or_a_bare_message_is_not_shown_as_a_result(playground, lab, skill, text, shown):
    playground.open(lab)
    playground.send(text, skill)
    expect(playground.task.locator(".message.agent .text")).to_have_text(shown)
    expect(playground.answer).to_have_count(0)


@pytest.mark.parametrize(
    ("json", "size", "cause"),
    [
        ("{oops", 1, "JSON data is not valid"),
        ("[" * 1500 + "]" * 1500, 1, "nests deeper"),
        ("{}", 1, "takes"),
        ("{}", 4000, "MAX_BODY_BYTES"),
    ],
    ids=["broken", "deep", "unwanted", "large"],
)
def test_a_refused_message_names_the_cause_and_stays_in_the_form(
    playground, serve, json, size, cause
):
    playground.open(serve("echo", A2A_MAX_BODY_BYTES=4000).url)
    playground.attach("a.png", b"x" * size, "image/png")
    playground.add_json(json)
    playground.send("my words")
    expect(playground.problem).to_contain_text(cause)
    expect(playground.box).to_have_value("my words")
    expect(playground.page.get_by_label("JSON data")).to_have_value(json)
    expect(playground.page.get_by_label("Attached files")).to_contain_text("a.png")
    expect(playground.tasks).to_have_count(0)


@each_version
def test_a_running_task_is_reopened_by_its_id_and_followed(playground, lab, tmp_path, version):
    task_id = wire.Caller(lab).start(str(tmp_path / "gate"), skill="gated")
    playground.open(lab, version)
    playground.open_by_id(f" {task_id} ")
    expect(playground.request).to_contain_text("subscribe", ignore_case=True)
    expect(playground.events.first).to_be_attached()
    (tmp_path / "gate").touch()
    playground.reaches("completed")
    expect(playground.answer).to_have_text("AB")


def test_an_earlier_question_is_reopened_from_the_list_and_answered(playground, lab):
    wire.Caller(lab).send("Welcome back", skill="greet")
    playground.open(lab)
    playground.rows.get_by_text("Welcome back").click()
    playground.reaches("input-required")
    playground.send("Ann")
    expect(playground.answer).to_have_text("Welcome back, Ann")


def test_running_tasks_always_leave_a_connection_for_a_cancel(playground, lab):
    playground.open(lab)
    for count in range(1, 5):
        playground.send("never", "gated")
        expect(playground.tasks.locator(".artifact")).to_have_count(count)
    playground.send("never")
    expect(playground.problem).to_contain_text("4 tasks are running")
    playground.press("Cancel")
    playground.reaches("canceled")


def test_a_stream_that_breaks_is_not_shown_as_done(playground, serve):
    server = serve(LAB)
    playground.open(server.url)
    playground.send("never", "gated")
    expect(playground.answer).to_have_text("A")
    server.stop()
    expect(playground.problem).to_contain_text("The agent cannot be reached")
    playground.reaches("working")
    playground.expect_errors("net::ERR")


@each_version
def test_markup_stays_text_and_a_required_extension_is_asked_for(playground, serve, version):
    url, page = serve(MARKED_UP, "echo").url, playground.page
    page.goto(url)
    link = page.get_by_role("link", name="<img src=x")
    markup = link.text_content()
    expect(page.locator("img, i")).to_have_count(0)
    link.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(markup)
    expect(page.locator(".skill")).to_be_visible()
    playground.press(version)
    playground.press(markup)
    playground.reaches("input-required")
    playground.send(markup)
    playground.reaches("completed")
    expect(playground.task.locator(".text, .file b")).to_have_text([markup] * 5 + ["file"])
    expect(page.locator("img, i, a[href^=javascript]")).to_have_count(0)


def test_it_works_by_keyboard_alone(playground, lab):
    playground.open(lab)
    keyboard = playground.page.keyboard
    for _ in range(40):
        keyboard.press("Tab")
        if playground.box.evaluate("box => box === document.activeElement"):
            break
    for key in ("a", "Shift+Enter", "b", "Enter"):
        keyboard.press(key)
    playground.reaches("completed")
    assert playground.answer.text_content() == "a\nb"
    expect(playground.box).to_be_focused()


@pytest.mark.parametrize("width", [320, 800, 1280])
def test_long_words_never_make_the_page_scroll_sideways(playground, lab, width):
    playground.page.set_viewport_size({"width": width, "height": 700})
    playground.open(lab)
    playground.send("w" * 500)
    playground.reaches("completed")
    for area in ("html", ".scroller", "#exchanges"):
        assert playground.page.locator(area).evaluate("it => it.scrollWidth <= it.clientWidth")


def test_the_colours_follow_the_system(playground, lab):
    playground.open(lab)
    for scheme, colour in {"light": "rgb(246, 247, 249)", "dark": "rgb(16, 19, 25)"}.items():
        playground.page.emulate_media(color_scheme=scheme)
        expect(playground.page.locator("body")).to_have_css("background-color", colour)
