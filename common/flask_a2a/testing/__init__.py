"""Calls an agent in a test, with no server."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from flask import Flask

from ..app import A2A, Agent
from ..client import card as cards
from ..client.calls import QUICK_TIMEOUT
from ..client.channel import Channel, Events
from ..client.deadline import Deadline
from ..client.http import Http
from ..client.remote import RemoteAgent
from ..client.results import RemoteTask, Update
from ..core.errors import A2AError
from ..core.model import State
from ..durable import signals
from ..settings import load_settings
from ..skills.turn import Turn
from ..web.http import as_prefix
from ..web.mount import Mount
from .transport import InProcessHttp

__all__ = ["connect"]

URL = "http://localhost"
IGNORED_SETTINGS = {
    "broker_url": None,
    "public_url": None,
    "tokens": (),
    "jwks_url": None,
    "jwt_issuer": None,
    "jwt_audience": None,
    "auth_callback": None,
}


@contextmanager
def connect(
    app: Flask | A2A, url_prefix: str | None = None, *, user: str | None = None
) -> Iterator[RemoteAgent]:
    """Gives a RemoteAgent that calls an agent in this process, on a store of its own.

    `url_prefix` picks among an app's agents, and `user` is the caller's name. If a skill crashes,
    its exception is raised in the test.
    """
    with ExitStack() as on_exit:
        folder = on_exit.enter_context(tempfile.TemporaryDirectory())
        mount = _private_copy(app, url_prefix, f"sqlite:///{folder}/tasks.db")
        mount.guard.identify = lambda request: user or ""
        on_exit.callback(mount.tasks.close, grace_seconds=0)
        mount.tasks.store.database.query("PRAGMA synchronous = OFF")  # It is thrown away.
        # Its routes go on an app of their own, where the host's login cannot turn a call away.
        routes_alone = Flask(__name__)
        mount.routes.register(routes_alone)
        agent = AgentUnderTest(mount, InProcessHttp(URL, routes_alone))
        yield agent
        agent.raise_any_crash()


def _private_copy(app: Flask | A2A, url_prefix: str | None, database_url: str) -> Mount:
    if isinstance(app, Flask):
        original = _find(app, url_prefix)
        a2a: A2A = original.a2a
        host, settings = app, original.settings
    else:
        a2a, host = app, Flask(__name__)
        settings = load_settings(app.settings_given | IGNORED_SETTINGS, host)
    own = settings.model_copy(update=IGNORED_SETTINGS | {"database_url": database_url})
    mount = a2a.new_mount(host, "", own)
    if isinstance(a2a, Agent) and type(a2a).card is not Agent.card:
        mount.write_card = a2a.card
    return mount


def _find(app: Flask, url_prefix: str | None) -> Mount:
    mounts: dict[str, Mount] = app.extensions.get("flask_a2a", {})
    if url_prefix is None and len(mounts) == 1:
        return next(iter(mounts.values()))
    if found := mounts.get(as_prefix(url_prefix or "")):
        return found
    known = ", ".join(prefix or "/" for prefix in mounts) or "none"
    raise ValueError(f"The app has no agent at {url_prefix or '/'}. It has agents at: {known}.")


class AgentUnderTest(RemoteAgent):
    """Raises a skill's exception where a real caller would see a failed task."""

    def __init__(self, mount: Mount, http: Http) -> None:
        card = mount.write_card(URL)
        super().__init__(URL, Channel(card, list(cards.interfaces(card, URL)), http))
        self._turns: set[Turn] = set()  # Those that are running, or whose crash is not yet raised.
        signals.turn_started.connect(self._note_start, mount.tasks)
        signals.turn_ended.connect(self._note_end, mount.tasks)

    def _note_start(self, tasks: object, turn: Turn) -> None:
        self._turns.add(turn)

    def _note_end(self, tasks: object, turn: Turn) -> None:
        if not turn.error:
            self._turns.discard(turn)

    def get(self, task: RemoteTask | str, *, timeout: float | None = QUICK_TIMEOUT) -> RemoteTask:
        found = super().get(task, timeout=timeout)
        self._raise_if_crashed(found.id, found.state)
        return found

    def _follow(self, events: Events, deadline: Deadline, task_id: str | None) -> Iterator[Update]:
        try:
            for update in super()._follow(events, deadline, task_id):
                self._raise_if_crashed(update.task_id, update.state)
                yield update
        except A2AError:
            self.raise_any_crash()  # That of a skill with task=False comes as an error.
            raise

    def _raise_if_crashed(self, task_id: str | None, state: State) -> None:
        if state is State.FAILED:
            self.raise_any_crash(task_id)

    def raise_any_crash(self, task_id: str | None = None) -> None:
        for turn in self._turns.copy():
            if turn.error and task_id in (None, turn.task_id):
                self._turns.discard(turn)
                raise turn.error
