"""Follows a page of the docs as a reader would: in a terminal, against real servers.

A `python title="NAME"` block is saved under that name. An `sh` block is pasted into one lasting
shell, and a `json` or `text` block straight after it is what the terminal must show. There, white
space is ignored, "…" stands for an id or a time, ", …" for further fields, and what follows "> " is
typed at that prompt. A block after an HTML comment is left out, unless the comment is
"Served by: COMMAND".

The reader starts in a clone that has a .venv. Only the ports differ from those on the page.
"""

import os
import re
import select
import shutil
import subprocess
import sys
from contextlib import ExitStack

from support.servers import (
    NO_MODEL,
    ROOT,
    Process,
    answers,
    clean_environment,
    free_port,
    skip_on_windows,
)

BLOCK = re.compile(r"^(<!-- [^\n]*-->\n)?```(\w+)(?: title=\"(.*?)\")?\n(.*?)^```\n", re.M | re.S)
STARTS_A_SERVER = re.compile(r"flask-a2a serve|flask --app|python plain_echo")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
KEEP_ALIVE = ": waiting"  # A stream says this when a busy machine keeps it quiet for long.
# The tests blank these, and a blank variable would hide the reader's .env.
NO_BLANKS = f"unset {' '.join(NO_MODEL)}\n"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read_page(name):
    [page] = [page for page in PAGES if page.stem == name]
    return page.read_text("utf-8")


def all_blocks():
    return [block for page in PAGES for block in BLOCK.finditer(page.read_text("utf-8"))]


def example(title):
    """The text of the one block in the manual that has this title."""
    [source] = [block[4] for block in all_blocks() if block[3] == title]
    return source


class Terminal(ExitStack):
    """A shell that keeps its variables and its folder, and whose commands see a real terminal."""

    def __init__(self, folder):
        super().__init__()
        self._pasted = folder.parent / "pasted.sh"
        self._screen, device = os.openpty()
        self.callback(os.close, self._screen)
        self.callback(os.close, device)
        self._device = os.ttyname(device)
        self._shell = self.enter_context(
            subprocess.Popen(
                ["bash", "-o", "pipefail"],
                cwd=folder,
                env=clean_environment(),
                stdin=subprocess.PIPE,
                text=True,
            )
        )
        self.callback(self._shell.kill)
        self._shell.stdin.write(f"{NO_BLANKS}trap 'failed=yes' ERR\n")

    def run(self, commands, typed=()):
        """Gives what the screen shows, and whether any of the commands failed."""
        self._pasted.write_text(commands)
        paste = f'failed=no; . "{self._pasted}"; echo "[failed: $failed]"'
        print(f"{{ {paste}; }} <>{self._device} >&0 2>&0", file=self._shell.stdin, flush=True)
        screen, typed = b"", list(typed)
        while not (end := re.search(rb"\[failed: (\w+)\]\r\n", screen)):
            assert select.select([self._screen], [], [], 120)[0], f"{commands}\nhangs at\n{screen}"
            screen += os.read(self._screen, 4096)
            if screen.endswith(b"\n> "):
                os.write(self._screen, f"{typed.pop(0) if typed else ''}\n".encode())
        return screen[: end.start()].decode(), end[1] == b"yes"

    def value_of(self, variable):
        return self.run(f'printf %s "${variable}"')[0]


class Reader(ExitStack):
    def __init__(self, folder, ports=()):
        skip_on_windows("bash on a terminal")
        super().__init__()
        self.ports = {shown: str(free_port()) for shown in ("8000", "9000")} | dict(ports)
        self.server = None
        clone = folder / "flask-a2a"
        shutil.copytree(ROOT / "agents", clone / "agents")
        (clone / ".venv").symlink_to(sys.prefix)
        self.terminal = self.enter_context(Terminal(clone))

    def follow(self, page):
        """Asserts that each command does as the page shows. Gives how many outputs it compared."""
        blocks, compared = list(BLOCK.finditer(page)), 0
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            comment, language, title, source = block.groups()
            source = re.sub(r"\b\d{4,5}\b", lambda port: self.ports.get(port[0], port[0]), source)
            adjacent = following and not page[block.end() : following.start()].strip()
            shown = following[4] if adjacent and following[2] in ("json", "text") else None
            if served := re.match("<!-- Served by: (.*) -->", comment or ""):
                self._start(served[1])
            elif comment:
                continue
            if title:
                with open(f"{self.terminal.value_of('PWD')}/{title}", "w") as file:
                    file.write(source)
            elif language == "sh" and STARTS_A_SERVER.search(source):
                self._start(source)
            elif language == "sh":
                self._run(source, shown)
                compared += shown is not None
        return compared

    def _start(self, command):
        """Starts a server as if in another terminal, once the last one has stopped."""
        port = self.ports["8000"]
        if self.server:
            self.server.stop()
        command = command.replace("flask-a2a serve", f"flask-a2a serve --port {port}")
        folder, path = map(self.terminal.value_of, ["PWD", "PATH"])
        server = Process(folder, ["bash", "-ec", NO_BLANKS + command], PATH=path)
        self.server = self.enter_context(server)
        server.wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"))

    def _run(self, commands, shown):
        screen, failed = self.terminal.run(commands, re.findall("^> (.*)", shown or "", re.M))
        report = f"{commands}\nprinted\n{screen}"
        assert failed == (shown or "").startswith("Error:"), report
        assert _pattern(shown or "").fullmatch(self._comparable(screen)), report

    def _comparable(self, output):
        for shown, real in self.ports.items():
            output = output.replace(f":{real}", f":{shown}")
        return "".join(COLOUR.sub("", output).replace(KEEP_ALIVE, "").split())


def _pattern(shown):
    pattern = re.escape("".join(shown.split()))
    return re.compile(pattern.replace(",…", ",.+?").replace("…", '[^"]+?'))
