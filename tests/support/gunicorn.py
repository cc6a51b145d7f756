"""Plain gunicorn, as someone would run it who does without `flask-a2a serve`."""

import re
import subprocess
import sys

from support.servers import Process, answers, skip_on_windows

COMMAND = [sys.executable, "-m", "gunicorn", "--no-control-socket", "-b", "127.0.0.1:0"]


class Gunicorn(Process):
    """Listening at `url`. Nothing has called it yet."""

    def __init__(self, folder, *arguments, **environment):
        skip_on_windows("gunicorn")
        super().__init__(folder, [*COMMAND, *arguments], **environment)
        self.url = self.wait_until(lambda: re.search(r"http://[\d.:]+", self.log))[0]

    def wait_until_answering(self):
        self.wait_until(lambda: answers(self.url))


def workers_of(server):
    listed = subprocess.run(["pgrep", "-P", str(server.process.pid)], capture_output=True)
    return [int(pid) for pid in listed.stdout.split()]
