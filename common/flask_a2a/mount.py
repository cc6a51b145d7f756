"""A Mount is an agent as one app serves it: at a prefix, with its settings and its store.

It is also what an extension is given. The attributes under "The seams" are all that one changes.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from flask import Flask

from . import about, extensions, queries, rpc, schema
from .background import Background
from .card import CardWriter, build_card
from .chunks import ChunkWriter
from .database import PATIENCE_SECONDS, Database, StoreUnavailable
from .dialect import Dialects
from .guard import Guard
from .http import as_prefix, site_url
from .operations import OPERATIONS, Call, check_and_perform
from .queues import LocalQueue, Queue
from .recovery import Recovery
from .routes import Routes
from .run import RunSetup
from .runner import Runner
from .settings import Settings
from .sqlite import SQLite
from .store import Store, TaskRow
from .tasks import Tasks
from .wire import Json

if TYPE_CHECKING:
    from .agent import A2A


class Mount:
    def __init__(self, a2a: A2A, app: Flask, url_prefix: str, settings: Settings) -> None:
        self.a2a = a2a
        self.app = app
        self.url_prefix = as_prefix(url_prefix)
        self.settings = settings
        self.card: CardWriter = partial(build_card, self)
        self.path_in_site = ""  # Such as "/echo", when `flask-a2a serve` runs several agents.
        self.stream_slots = threading.Semaphore(settings.max_streams)
        self._tasks: Tasks | None = None
        self._background = Background()
        self._starting = threading.Lock()

        # The seams.
        self.guard = Guard(settings)
        self.routes = Routes(self)
        self.dialects = Dialects(settings.versions)
        self.operations = dict(OPERATIONS)
        self.perform: Callable[[Call], Any] = check_and_perform  # Wrap it to see how calls end.
        self.before_call: list[Callable[[Call], None]] = []
        self.by_header: dict[str, Callable[[Call], Any]] = {}  # In place of `operations`.
        self.other_bodies: list[rpc.BodyReader] = []
        self.interfaces = [("JSONRPC", "1.0")]
        self.card_edits: list[Callable[[Json, str], None]] = []
        self.on_start: list[Callable[[Tasks, Background], None]] = []
        self.around_turn: list[Callable[[TaskRow], AbstractContextManager[object]]] = []
        self.on_crash: list[Callable[[str, BaseException], None]] = []
        self.after_turn: list[Callable[[TaskRow, Json], None]] = []  # See kept.py.
        self.on_close: list[Callable[[], None]] = []
        self.connect: Callable[[str], Database] = SQLite
        self.make_queue: Callable[[Runner], Queue] = LocalQueue

        rpc.init_app(self)
        about.init_app(self)
        extensions.plug_in(self)

    def url(self) -> str:
        """The address by which the caller of this request reaches the agent."""
        site, prefix = site_url(self.settings), quote(self.url_prefix)
        if not self.settings.public_url:
            return site + prefix
        # Some people give the site's address, and some the agent's.
        if urlsplit(site).path.endswith(prefix):
            site = site.removesuffix(prefix)
        return site + self.path_in_site + prefix

    @property
    def tasks(self) -> Tasks:
        """Started on first use, because threads and connections do not survive a server's fork."""
        return self._tasks or self.start()

    def start(self) -> Tasks:
        if not self._starting.acquire(timeout=PATIENCE_SECONDS):
            raise StoreUnavailable("it is still being opened")
        try:
            self._tasks = self._tasks or self._assemble()
            return self._tasks
        finally:
            self._starting.release()

    def _assemble(self) -> Tasks:
        a2a, settings, background = self.a2a, self.settings, self._background
        store = Store(self.open_database(), a2a.profile.name, settings.lease_seconds)
        hooks = self.around_turn, self.on_crash, self.after_turn
        setup = RunSetup(store, ChunkWriter(store), settings, self.app, a2a.skills, *hooks)
        runner = Runner(setup, self.make_queue)
        tasks = Tasks(store, runner, settings, a2a.skills, a2a.choose_skill)

        # Recovery has a thread to itself, so that a slow broker or purge cannot cost a lease.
        pause = min(settings.lease_seconds / 4, 1)
        background.repeat(pause, Recovery(store, runner, settings).check)
        background.repeat(
            pause, runner.queue.tend, partial(queries.purge, store, settings.keep_tasks)
        )
        for start_extension in self.on_start:
            start_extension(tasks, background)
        return tasks

    def open_database(self) -> Database:
        database = self.connect(self.settings.database_url)
        try:
            schema.prepare(database)
        except BaseException:
            database.close()
            raise
        return database

    def start_grace(self, seconds: float | None = None) -> None:
        """Gives running tasks this long to finish. It returns at once, so a signal may call it."""
        if tasks := self._tasks:
            tasks.runner.start_grace(self.settings.grace_seconds if seconds is None else seconds)

    def close(self, grace_seconds: float | None = None) -> None:
        """Waits out the grace, and lets go of everything. A later request starts it afresh."""
        if not (tasks := self._tasks):
            return
        self.start_grace(grace_seconds)
        tasks.runner.close()
        with self._starting:
            if self._tasks is tasks:
                self._background.close()
                tasks.store.close()
                self._tasks, self._background = None, Background()
        for tell in self.on_close:
            tell()
