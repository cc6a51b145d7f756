"""What matters stays within reach, in any window."""

import pytest
from playwright.sync_api import expect

from support import wire

pytestmark = pytest.mark.external
PHONE = {"width": 390, "height": 844}


@pytest.mark.parametrize(("width", "height"), [(844, 390), (1024, 500), (1280, 400), (390, 844)])
def test_every_pane_has_room_and_every_control_can_be_clicked(playground, lab, width, height):
    page = playground.page
    page.set_viewport_size({"width": width, "height": height})
    playground.open(lab)
    playground.send("Hello", "greet")
    playground.reaches("input-required")
    expect(playground.rows.first).to_be_visible()
    for pane in ("#card", "#conversations", "#scroller", "#exchanges"):
        assert page.locator(pane).bounding_box()["height"] >= 60, pane
    # A trial click fails if something else lies over the control.
    for name in ("Start over", "Cancel", "Attach a file", "Refresh", "Open", "0.1"):
        page.get_by_role("button", name=name, exact=True).click(trial=True)


@pytest.mark.parametrize(("width", "height"), [(390, 844), (360, 640), (844, 390)])
def test_on_a_phone_the_message_box_and_the_answer_stay_in_view(playground, lab, width, height):
    playground.page.set_viewport_size({"width": width, "height": height})
    playground.open(lab)
    for text in ("one", "two", "three"):
        playground.send(text)
        expect(playground.answer).to_have_text(text)
        playground.reaches("completed")
        expect(playground.box).to_be_in_viewport(ratio=0.99)
        expect(playground.answer).to_be_in_viewport(ratio=0.99)
    playground.page.reload()
    expect(playground.answer).to_have_text("three")
    expect(playground.box).to_be_in_viewport(ratio=0.99)


def test_on_a_phone_an_opened_task_and_an_error_scroll_into_view(playground, lab):
    wire.Caller(lab).send("from a phone")
    playground.page.set_viewport_size(PHONE)
    playground.open(lab)
    playground.open_by_id("no-such-id")
    expect(playground.problem).to_contain_text("no task or conversation")
    expect(playground.problem).to_be_in_viewport(ratio=0.9)
    playground.expect_errors("404")
    playground.rows.get_by_text("from a phone").click()
    expect(playground.answer).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize(("version", "stream"), [("1.0", True), ("1.0", False), ("0.1", False)])
def test_a_long_message_folds_and_cancel_stays_in_view(playground, showcase, version, stream):
    playground.open(showcase, version)
    playground.page.get_by_label("Stream").set_checked(stream)
    playground.page.get_by_label("Skill", exact=True).select_option("forever")
    # Playwright's fill() is very slow with so many lines, so this cuts and pastes them.
    text = f"{version} {stream} " + "a line\n" * 5000
    playground.box.evaluate("(box, text) => (box.value = text)", text)
    for key in ("ControlOrMeta+a", "ControlOrMeta+x", "ControlOrMeta+v", "Enter"):
        playground.box.press(key)
    assert playground.task.bounding_box()["height"] < 400
    playground.task.get_by_role("button", name="Show all").click()
    assert playground.task.bounding_box()["height"] > 20_000
    cancel = playground.task.get_by_role("button", name="Cancel")
    expect(cancel).to_be_in_viewport()
    playground.press("Refresh")
    expect(playground.rows.filter(has_text=f"{version} {stream}")).to_contain_text("working")
    cancel.press("Enter")
    playground.reaches("canceled")
    expect(playground.box).to_be_focused()
