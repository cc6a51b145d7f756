"""Follows a page of the docs as a reader would, against real servers.

A `python title="NAME"` block is saved under that name, and any other `python` block is run.
An `sh` block is run, and a `json` or `text` block straight after it is what it must print.
There, white space is ignored and "…" stands for an id or a time. A block after an HTML comment is
left out, unless the comment is "Served by: COMMAND".
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support.servers import ROOT, Process, answers, clean_environment, free_port

BLOCK = re.compile(r"^(<!-- [^\n]*-->\n)?```(\w+)(?: title=\"(.*?)\")?\n(.*?)^```\n", re.M | re.S)
STARTS_A_SERVER = re.compile(r"flask-a2a serve|python \S*(plain_echo|_agent|receiver)\.py$", re.M)
TASK_ID = re.compile(r'"(?:id|taskId)": ?"([0-9a-f-]{36})"')


class Reader(ExitStack):
    def __init__(self, folder, ports=()):
        super().__init__()
        self.folder = folder
        self.ports = {shown: str(free_port()) for shown in ("5000", "8000", "9000")} | dict(ports)
        self.servers = {}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = {"PATH": path, "PORT": self.ports["5000"]}
        for name in ("agents", "clients"):
            shutil.copytree(ROOT / name, folder / name)

    def follow(self, page):
        """Gives each block that is run: its match, the match of what is shown, and its output."""
        blocks = list(BLOCK.finditer(page))
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            comment, language, title, source = block.groups()
            source = re.sub(r"\b\d{4,5}\b", lambda port: self.ports.get(port[0], port[0]), source)
            if served := re.match("<!-- Served by: (.*) -->", comment or ""):
                self._start(served[1])
            if (comment and not served) or language not in ("sh", "python"):
                continue
            if title:
                (self.folder / title).write_text(source)
            elif language == "sh" and STARTS_A_SERVER.search(source):
                self._start(source)
            else:
                adjacent = following and not page[block.end() : following.start()].strip()
                shown = following if adjacent and following[2] in ("json", "text") else None
                yield block, shown, self._run(language, source)

    def _start(self, command):
        shown = "5000" if "plain_echo" in command else "9000" if "receiver" in command else "8000"
        if shown in self.servers:
            self.servers[shown].stop()
        command = command.replace("flask-a2a serve", f"flask-a2a serve --port {self.ports['8000']}")
        server = Process(self.folder, ["bash", "-ec", command], **self.environment)
        self.servers[shown] = self.enter_context(server)
        server.wait_until(lambda: answers(f"http://127.0.0.1:{self.ports[shown]}/health"))

    def _run(self, language, source):
        ended = subprocess.run(
            ["bash", "-ec", source] if language == "sh" else [sys.executable, "-c", source],
            cwd=self.folder,
            env=clean_environment(**self.environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert ended.returncode == 0, f"{source}\n{ended.stdout}{ended.stderr}"
        if task := TASK_ID.search(ended.stdout):
            self.environment["TASK"] = task[1]
        output = ended.stdout.replace(": waiting\n", "")
        for shown, real in self.ports.items():
            output = output.replace(f":{real}", f":{shown}")
        return output


def matches(shown, output):
    pattern = '[^"]*'.join(map(re.escape, "".join(shown.split()).split("…")))
    return bool(re.fullmatch(pattern, "".join(output.split())))
