"""Markdown, pictures, sound, data and steps, and the ways to attach a file."""

import base64
from itertools import product

import pytest
from playwright.sync_api import expect

from support import wire
from support.model_server import ModelServer, says

pytestmark = pytest.mark.external
MARKDOWN = "# Plan\n\n- **pack**\n- `go`\n\n| n |\n|--:|\n| 1 |\n"
GIVE_A_FILE = """(kind) => {
  const files = new DataTransfer();
  files.items.add(new File([kind], `${kind}.txt`, { type: "text/plain" }));
  const options = { bubbles: true, cancelable: true, dataTransfer: files, clipboardData: files };
  const event = new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options);
  document.querySelector("h1").dispatchEvent(event);
}"""


@pytest.mark.parametrize("skill", ["markdown", "lines"])
def test_markdown_is_formatted_with_its_source_a_click_away(playground, showcase, skill):
    playground.open(showcase)
    playground.send(MARKDOWN, skill)
    formatted = playground.task.locator(".markdown")
    expect(formatted.locator("h1, li strong, li code, td")).to_have_text(
        ["Plan", "pack", "go", "1"]
    )
    expect(playground.answer).to_be_hidden()
    playground.press("Source")
    expect(formatted).to_be_hidden()
    assert playground.answer.inner_text() == MARKDOWN


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_text_that_is_not_declared_as_markdown_is_shown_exactly(playground, showcase, version):
    text = "# open __init__.py in C:\\temp\\_new\n\n\n    <b>Q&amp;A</b>\t*  two  *"
    playground.open(showcase, version)
    playground.send(text, "repeat")
    playground.reaches("completed")
    playground.send("**last**", "markdown")
    expect(playground.formatted).to_have_text("last")  # By now the first would be formatted too.
    expect(playground.tasks.first.locator(".markdown")).to_have_count(0)
    assert playground.tasks.first.locator(".artifact .text").inner_text() == text


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_a_bare_message_is_formatted_if_its_skill_declares_markdown(playground, showcase, version):
    playground.open(showcase, version)
    playground.send("Q&amp;A \\* 2", "bare_markdown")
    expect(playground.formatted).to_have_text("Q&A * 2")


WRITER = """
from flask_a2a import Agent
from flask_a2a.llm import Model

app, model = Agent(__name__, "Writer"), Model()

@app.skill
def write(turn):
    yield "*In short:* "
    yield from model.stream(turn, "Be brief.", turn.text)
"""


def test_a_models_answer_is_formatted_in_every_version_and_after_a_reload(
    playground, serve, tmp_path
):
    (tmp_path / "writer.py").write_text(WRITER)
    with ModelServer() as model:
        model.answer = lambda _: says("it **is ", "so**")
        url = serve("writer.py", OPENAI_BASE_URL=model.url).url
        for version, stream in product(wire.VERSIONS, [True, False]):
            playground.open(url, version)
            playground.page.get_by_label("Stream").set_checked(stream)
            playground.send("Is it?")
            playground.reaches("completed")
            expect(playground.formatted.locator("em, strong")).to_have_text(["In short:", "is so"])
            playground.page.reload()
            expect(playground.formatted.locator("em, strong")).to_have_text(["In short:", "is so"])


@pytest.mark.parametrize("size", [30, 60_000])
def test_a_markdown_image_is_a_link_and_one_that_holds_its_bytes_saves_them(
    playground, showcase, size
):
    held = f"data:image/png;base64,{base64.b64encode(bytes(size)).decode()}"
    text = f"See ![pic]({showcase}/a.png) and ![chart]({held})"
    task = wire.Caller(showcase).send(text, skill="markdown")
    playground.open(showcase)
    playground.open_by_id(task["id"])
    expect(playground.formatted).to_have_text("See pic and chart")
    expect(playground.task.locator(".artifact .folded")).to_have_count(0)
    link = playground.formatted.get_by_role("link")
    expect(link.first).to_have_attribute("href", f"{showcase}/a.png")
    assert playground.download(link.last) == ("chart.png", bytes(size))


def test_a_transparent_picture_has_a_light_ground_in_dark_mode(playground, showcase):
    playground.page.emulate_media(color_scheme="dark")
    playground.open(showcase)
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    playground.attach("a.svg", svg, "image/svg+xml")
    playground.send("", "nameless")
    picture = playground.task.locator(".artifact img")
    expect(picture).to_have_css("background-color", "rgb(255, 255, 255)")


def test_nothing_in_an_answer_runs_or_is_fetched(playground, showcase):
    bait, asked, page = f"{showcase}/bait", [], playground.page
    page.on("request", lambda request: asked.append(request.url))
    playground.open(showcase)
    script = "document.title = 'ran'"
    playground.send(
        f'**a** ![b]({bait}) <img src="{bait}" onerror="{script}"> [c](javascript:1)', "markdown"
    )
    expect(playground.task.locator(".markdown a")).to_have_text(["b"])
    playground.send(bait, "link")
    expect(playground.task.get_by_role("link")).to_have_text(bait)
    expect(page.locator("img")).to_have_count(0)
    inside = f'<script>{script}</script><image href="{bait}" width="9" height="9"/>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{inside}</svg>'
    playground.attach("a.svg", svg.encode(), "image/svg+xml")
    playground.send("", "nameless")
    expect(playground.task.locator(".artifact img")).to_have_js_property("naturalWidth", 9)
    assert bait not in asked
    assert page.title() != "ran"


def test_a_picture_is_shown_and_a_file_with_no_name_saves_with_an_extension(playground, showcase):
    playground.open(showcase)
    png = playground.page.screenshot(clip={"x": 0, "y": 0, "width": 30, "height": 20})
    playground.attach("a.png", png, "image/png")
    playground.send("", "nameless")
    result = playground.task.locator(".artifact")
    expect(result.get_by_role("img")).to_have_js_property("naturalWidth", 30)
    assert playground.download(result.get_by_role("button")) == ("file.png", png)


def test_a_sound_can_be_played(playground, showcase):
    playground.open(showcase)
    playground.send("hush", "sound")
    expect(playground.task.locator("audio[controls]")).to_have_js_property("duration", 1)


def test_long_data_is_a_folded_tree_under_its_answer(playground, showcase):
    playground.open(showcase)
    playground.send("131", "report")
    playground.reaches("completed")
    expect(playground.answer).to_be_in_viewport()
    data = playground.task.locator(".data")
    expect(data).to_contain_text('"sum":496')
    expect(data).not_to_contain_text('"day"')
    data.get_by_text("[131 items]").click()
    expect(data.get_by_text("0:", exact=True)).to_be_in_viewport()
    for branch in ("31 more", "130:"):
        data.get_by_text(branch).click()
    expect(data.get_by_text('"day":130')).to_be_visible()


def test_files_can_be_dropped_on_the_page_or_pasted(playground, showcase):
    playground.open(showcase)
    for kind in ("drop", "paste"):
        playground.page.evaluate(GIVE_A_FILE, kind)
    playground.send("", "nameless")
    buttons = playground.task.locator(".artifact").get_by_role("button")
    expect(buttons).to_have_count(2)
    saved = [playground.download(each) for each in buttons.all()]
    assert saved == [("file.txt", b"drop"), ("file.txt", b"paste")]


def test_each_step_shows_as_it_happens_and_stays(playground, showcase, tmp_path):
    playground.open(showcase)
    playground.send(str(tmp_path / "gate"), "tools")
    steps = playground.steps.locator(".text")
    expect(steps).to_have_text(["Calling look_up", "Calling add_up"])
    (tmp_path / "gate").touch()
    playground.reaches("completed")
    expect(steps).to_have_text(["Calling look_up", "Calling add_up", "Calling round_off"])


def test_the_coordinators_steps_name_the_agents_that_it_asks(playground, site):
    playground.open(f"{site}/coordinator")
    playground.page.locator(".examples button").first.click()
    playground.reaches("completed")
    expect(playground.steps.filter(has_text="Math Agent").first).to_be_visible()
    assert playground.steps.count() > 1


def test_the_sum_of_a_long_list_is_not_folded_away(playground, site):
    playground.open(f"{site}/math")
    playground.send(", ".join(map(str, range(5000))))
    expect(playground.answer).to_contain_text("The sum is: 12497500")
    expect(playground.task.locator(".artifact .folded")).to_have_count(0)
