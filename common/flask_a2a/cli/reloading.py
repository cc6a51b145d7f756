"""serve --reload. gunicorn replaces a worker when its reloader reports a change to the code."""

import os
import time
import traceback

from flask import Flask
from gunicorn.reloader import ReloaderBase

from ..core.errors import Fault, ProtocolError
from ..settings import ENV_FILE
from ..web.refusals import error_reply

POLL_SECONDS = 0.5


class Reloader(ReloaderBase):  # type: ignore[misc]
    """gunicorn's own misses a new `.env`, an older file put back, and a save during the load."""

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self._load_began = time.time()
        self.add_extra_file(str(ENV_FILE.absolute()))

    def watch_files_of(self, error: BaseException) -> None:
        """A module that failed is not among those that were imported."""
        for frame in traceback.extract_tb(error.__traceback__):
            self.add_extra_file(frame.filename)
        if isinstance(error, SyntaxError) and error.filename:
            self.add_extra_file(error.filename)

    def run(self) -> None:
        seen: dict[str, float] = {}
        while True:
            for file in self.get_files():
                changed_at = os.path.getmtime(file) if os.path.exists(file) else 0
                is_newer_than_loaded = self._load_began < changed_at < time.time()
                if seen.setdefault(file, changed_at) != changed_at or is_newer_than_loaded:
                    time.sleep(0.1)  # An editor may save in several steps.
                    self._callback(file)
            time.sleep(POLL_SECONDS)


def apology() -> Flask:
    """What is served while the code does not load."""
    app = Flask(__name__, static_folder=None)
    problem = "The agent could not be loaded. The server's log says why."
    app.before_request(lambda: error_reply(ProtocolError(Fault.UNAVAILABLE, problem)))
    return app
