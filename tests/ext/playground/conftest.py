"""A real Chromium, and the playground as a user works it."""

import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.servers import LAB, Server, clean_environment, program

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(event.violatedDirective));
"""
# The button says "Copied" only briefly, and a slow machine could look too late.
MARK_WHEN_COPIED = """(button) => {
  button.removeAttribute("data-copied");
  const mark = () => button.textContent === "Copied" && button.setAttribute("data-copied", "");
  new MutationObserver(mark).observe(button, { childList: true });
}"""
expect.set_options(timeout=30_000)


class Playground:
    def __init__(self, page):
        self.page = page
        self.errors = []
        self.expected_errors = []
        page.add_init_script(REPORT_VIOLATIONS)
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.box = page.get_by_label("Message", exact=True)
        self.problem = page.get_by_role("alert")
        self.tasks = page.get_by_role("article")
        self.task = self.tasks.last
        self.answer = self.task.locator(".artifact .text")
        self.formatted = self.task.locator(".markdown")
        self.states = self.task.locator(".timeline .state")
        self.steps = self.task.get_by_label("Steps").get_by_role("listitem")
        self.token = page.get_by_label("Token")
        self.rows = page.get_by_role("list", name="Conversations").get_by_role("listitem")
        self.list_note = page.get_by_role("status")
        self.exchange = page.locator(".exchange").first
        self.request = self.exchange.locator(".request > pre:not(.head)")
        self.events = self.exchange.locator(".event pre")

    def open(self, url, version=None):
        self.page.goto(url)
        expect(self.page.locator(".skill").first).to_be_visible()
        if version:
            self.press(version)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def send(self, text, skill=None):
        if skill:
            self.page.get_by_label("Skill", exact=True).select_option(skill)
        self.box.fill(text)
        self.page.locator("#submit").click()

    def sign_in(self, token):
        self.token.fill(token)
        self.token.blur()

    def open_by_id(self, given):
        self.page.get_by_label("Task id").fill(given)
        self.press("Open")

    def attach(self, name, content, media_type):
        with self.page.expect_file_chooser() as chooser:
            self.press("Attach a file")
        chooser.value.set_files({"name": name, "mimeType": media_type, "buffer": content})

    def add_json(self, text):
        self.press("Add JSON")
        self.page.get_by_label("JSON data").fill(text)

    def download(self, button):
        with self.page.expect_download() as started:
            button.click()
        return started.value.suggested_filename, started.value.path().read_bytes()

    def double_click(self, control, between):
        """A slow machine must not decide what the second click finds, so `between` waits."""
        control.hover()
        self.page.mouse.down()
        self.page.mouse.up()
        between()
        self.page.mouse.down(click_count=2)
        self.page.mouse.up(click_count=2)

    def reaches(self, state):
        expect(self.states.last).to_have_text(state)

    def copy_curl(self):
        button = self.exchange.get_by_role("button", name="Copy as curl")
        button.evaluate(MARK_WHEN_COPIED)
        button.click()
        expect(self.exchange.locator("[data-copied]")).to_be_visible()
        before = self.box.input_value()
        self.box.press("ControlOrMeta+v")
        expect(self.box).not_to_have_value(before)
        return self.box.input_value()

    def run_curl(self, shell="sh", **environment):
        """Pastes the copied command into a shell, and gives what it prints."""
        program("curl")
        script, environment = self.copy_curl().encode(), clean_environment(**environment)
        return subprocess.check_output(program(shell), input=script, env=environment).decode()

    def expect_errors(self, words):
        """Chromium logs each request that fails. More may follow, as the list loads by itself."""
        self.expected_errors.append(words)
        if not any(words in error for error in self.errors):
            self.page.wait_for_event("console", lambda line: words in line.text)

    def unexpected_errors(self):
        return [it for it in self.errors if not any(words in it for words in self.expected_errors)]


# Not for the whole session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def playground(chromium, serve):
    """Asks for `serve` so that the page closes first: it may still be calling a test's server."""
    with chromium.new_context() as context:
        playground = Playground(context.new_page())
        yield playground
    assert playground.unexpected_errors() == []


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    showcase = Path(__file__).with_name("showcase_agent.py")
    agents = [LAB, showcase, "booking", "coordinator", "loan", "math"]
    agents += ["refund", "summarizer", "table"]
    with Server(tmp_path_factory.mktemp("site"), *agents) as server:
        yield server.url


@pytest.fixture
def lab(site):
    return f"{site}/lab"


@pytest.fixture
def showcase(site):
    return f"{site}/showcase"
