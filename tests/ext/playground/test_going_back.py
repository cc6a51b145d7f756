"""The list of conversations, and going back to a conversation or a task."""

import json
import subprocess
from datetime import datetime

import pytest
from playwright.sync_api import expect

from support import wire
from support.servers import clean_environment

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
