"""The list of conversations, and going back to a conversation or a task."""

import json
import re
import subprocess
from datetime import datetime

import pytest
from playwright.sync_api import expect

from support import wire
from support.servers import LAB, clean_environment

pytestmark = pytest.mark.external


def test_conversations_come_in_counted_pages_and_a_copied_id_opens_one(playground, serve):
    url = serve("echo").url
    playground.open(url)
    expect(playground.list_note).to_have_text("No conversations yet.")
    first, *_ = [wire.Caller(url).send(f"note {number}") for number in range(1, 36)]
    playground.press("Refresh")
    expect(playground.list_note).to_have_text("1–20 of 35")
    titles = playground.rows.get_by_role("button")
    expect(titles).to_have_text([f"note {number}" for number in range(35, 15, -1)])
    playground.press("Older")
    expect(playground.list_note).to_have_text("21–35 of 35")
    expect(titles).to_have_text([f"note {number}" for number in range(15, 0, -1)])
    titles.last.click()
    playground.press("Copy id")
    expect(playground.task.get_by_role("button", name="Copied")).to_be_visible()
    playground.press("Start over")
    field = playground.page.get_by_label("Task id")
    field.press("ControlOrMeta+v")
    expect(field).to_have_value(first["id"])
    playground.press("Open")
    expect(playground.answer).to_have_text("Echo: note 1")


def test_each_of_two_quick_clicks_turns_a_page(playground, serve):
    url = serve("echo").url
    for number in range(41):
        wire.Caller(url).send(f"note {number}")
    playground.open(url)
    playground.page.get_by_role("button", name="Older").dblclick()
    expect(playground.list_note).to_have_text("41–41 of 41")


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_a_conversation_is_listed_by_its_first_message_and_reopens_whole(playground, lab, version):
    caller = wire.Caller(lab)
    asked = caller.send(f"Hi from {version}", skill="greet")
    caller.send("3", task=asked["id"])
    last = caller.send("shorter", context=asked["contextId"])
    playground.open(lab, version)
    row = playground.rows.filter(has_text=f"Hi from {version}")
    expect(row).to_contain_text("2 tasks")
    expect(row.locator("time")).to_have_attribute("datetime", last["status"]["timestamp"])
    minute = datetime.strptime(last["status"]["timestamp"], "%Y-%m-%dT%H:%M:%S.%f%z").astimezone()
    expect(row.locator("time")).to_contain_text(f":{minute:%M}")
    row.click()
    expect(playground.tasks.locator(".text")).to_have_text(
        [f"Hi from {version}", "Who are you?", "3", f"Hi from {version}, 3", "shorter", "shorter"]
    )
    playground.send("more")
    expect(row).to_contain_text("3 tasks")


def test_a_task_that_was_left_running_shows_its_true_state(playground, lab, tmp_path):
    playground.open(lab)
    playground.send(str(tmp_path / "gate"), "gated")
    row = playground.rows.first
    expect(playground.answer).to_have_text("A")
    expect(row).to_contain_text(str(tmp_path)[:80])
    expect(row).to_contain_text("working")
    playground.press("Start over")
    (tmp_path / "gate").touch()
    expect(row).to_contain_text("completed")


def test_in_0_1_a_task_keeps_its_card_when_a_later_one_takes_its_id(playground, lab):
    playground.open(lab, "0.1")
    playground.send("Good day", "greet")
    playground.reaches("input-required")
    playground.send("Ann")
    playground.reaches("completed")
    name = json.loads(playground.request.text_content())["params"]["id"]
    command = playground.copy_curl()
    playground.rows.get_by_text("Good day").click()
    expect(playground.request).to_contain_text("tasks/get")
    playground.reaches("completed")
    expect(playground.task.get_by_title(name)).to_be_visible()

    subprocess.run(command, shell=True, check=True, env=clean_environment())
    playground.press("Get")
    expect(playground.tasks.locator(".artifact .text")).to_have_text(["Good day, Ann", "Ann"])

    wire.Caller(lab, "0.1").send("Again", skill="greet", task=name)
    playground.press("Get")
    expect(playground.tasks.locator(".timeline li:last-child .state")).to_have_text(
        ["completed", "completed", "input-required"]
    )
    expect(playground.tasks.first).to_contain_text("Good day, Ann")
    playground.send("Bob")
    expect(playground.answer).to_have_text("Again, Bob")


@pytest.mark.parametrize("stream", [True, False])
def test_in_0_1_a_bare_message_is_no_task(playground, lab, stream):
    playground.open(lab, "0.1")
    playground.page.get_by_label("Stream").set_checked(stream)
    playground.send("no task here", "direct")
    expect(playground.task.locator(".message.agent .text")).to_have_text("Direct: no task here")
    expect(playground.task.get_by_role("button")).to_have_count(0)
    expect(playground.rows.filter(has_text="no task here")).to_have_count(0)


def test_a_failed_task_is_sent_again_to_its_skill_even_after_a_reload(
    playground, showcase, tmp_path
):
    playground.open(showcase, "0.3")
    playground.send(str(tmp_path / "ready"), "flaky")
    playground.reaches("failed")
    playground.press("Send again")
    expect(playground.page.locator(".timeline .failed")).to_have_count(2)
    (tmp_path / "ready").touch()
    playground.open(showcase)
    playground.rows.first.click()
    expect(playground.page.locator(".timeline .failed")).to_have_count(2)
    playground.press("Send again")
    expect(playground.answer).to_have_text("It worked.")


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_a_booking_goes_on_after_a_reload_and_after_back_and_forward(playground, site, version):
    page = playground.page
    page.goto(site)
    page.get_by_role("link", name="Booking Agent").click()
    expect(page.locator(".skill")).to_be_visible()
    playground.press(version)
    playground.send("A room")
    playground.reaches("input-required")
    page.reload()
    playground.send("Tokyo")
    expect(playground.task).to_contain_text("How many nights in Tokyo?")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Pick an agent")
    page.go_forward()
    playground.send("3")
    expect(playground.answer).to_contain_text("A room in Tokyo for 3 nights")
    expect(playground.tasks).to_have_count(1)
    expect(playground.exchange.locator(".version")).to_have_text(version)


def test_back_and_forward_go_through_the_conversations_that_were_open(playground, lab):
    page, said = playground.page, playground.tasks.locator(".user .text")
    wire.Caller(lab).send("from the list")
    playground.open(lab)
    playground.send("Good evening", "greet")
    playground.reaches("input-required")
    playground.press("Start over")
    playground.send("second", "repeat")
    playground.reaches("completed")
    playground.rows.get_by_text("from the list").click()
    expect(said).to_have_text(["from the list"])
    for move, shown in [("back", "second"), ("forward", "from the list"), ("back", "second")]:
        getattr(page, f"go_{move}")()
        expect(said).to_have_text([shown])
    page.go_back()
    expect(said).to_have_text(["Good evening"])
    playground.send("Ann")
    expect(playground.answer).to_have_text("Good evening, Ann")


def test_after_a_reload_the_conversation_waits_for_the_token_which_no_url_holds(playground, serve):
    page = playground.page
    playground.open(serve(LAB, A2A_TOKENS="ann:sesame,bob:other").url)
    playground.sign_in("sesame")
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    assert "sesame" not in page.url
    page.reload()
    expect(playground.problem).to_contain_text("Enter your token")
    playground.token.press_sequentially("sesame")
    playground.send("Ann")
    expect(playground.answer).to_have_text("Hello, Ann")
    playground.sign_in("other")
    expect(playground.tasks).to_have_count(0)
    expect(page).not_to_have_url(re.compile("#"))
    playground.expect_errors("401")


def test_a_url_whose_conversation_is_gone_says_so_and_takes_a_new_message(playground, lab):
    playground.open(f"{lab}#conversation=purged")
    expect(playground.problem).to_contain_text("no task or conversation")
    playground.send("afresh")
    expect(playground.answer).to_have_text("afresh")
    playground.expect_errors("404")


@pytest.mark.parametrize("version", ["1.0", "0.1"])
@pytest.mark.parametrize("left_off", ["", "…"])
def test_the_short_id_that_a_task_shows_opens_it(playground, lab, version, left_off):
    playground.open(lab, version)
    playground.send("find me")
    playground.reaches("completed")
    shown = playground.task.locator("h3 code").inner_text()
    playground.press("Start over")
    playground.open_by_id(shown.removeprefix(left_off))
    expect(playground.answer).to_have_text("find me")
