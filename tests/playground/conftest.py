"""A real Chromium, and the playground as a user works it."""

import subprocess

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
expect.set_options(timeout=30_000)


class Playground:
    def __init__(self, page):
        self.page = page
        self.errors = []
        page.add_init_script(REPORT_VIOLATIONS)
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.box = page.get_by_label("Message")
        self.problem = page.get_by_role("alert")
        self.tasks = page.get_by_role("article")
        self.task = self.tasks.last
        self.answer = self.task.locator(".artifact .text")
        self.states = self.task.locator(".timeline .state")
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
        self.page.get_by_role("button", name="Send").click()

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

    def reaches(self, state):
        expect(self.states.last).to_have_text(state)

    def copy_curl(self):
        self.exchange.get_by_role("button", name="Copy as curl").click()
        expect(self.exchange.get_by_role("button", name="Copied")).to_be_visible()
        self.box.press("ControlOrMeta+v")
        return self.box.input_value()

    def run_curl(self, **environment):
        """Pastes the copied command into a shell, and gives what it prints."""
        program("curl")
        script, environment = self.copy_curl().encode(), clean_environment(**environment)
        done = subprocess.run("sh", input=script, env=environment, capture_output=True, check=True)
        return done.stdout.decode()

    def take_error(self, words):
        """Chromium itself logs each request that fails, even one that the page deals with."""
        assert [words in error for error in self.errors] == [True]
        self.errors.clear()


# Not for the whole session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def playground(chromium):
    with chromium.new_context() as context:
        playground = Playground(context.new_page())
        yield playground
    assert playground.errors == []


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("lab"), LAB) as server:
        yield server.url
