"""Calls an agent in a test, with no server."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from flask import Flask

from ..agent import A2A
from ..app import Agent
from ..client import card as cards
from ..client.deadline import Deadline
from ..client.following import Events
from ..client.http import Http
from ..client.remote import RemoteAgent
from ..client.results import RemoteTask, Update
from ..client.tracker import Tracker
from ..errors import A2AError
from ..http import as_prefix
from ..model import State
from ..mount import Mount
from ..settings import load_settings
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
        on_exit.callback(mount.close, grace_seconds=0)
        # Its routes go on an app of their own, where the host's login cannot turn a call away.
        routes_alone = Flask(__name__)
        mount.routes.register(routes_alone)
        agent = AgentUnderTest(mount, InProcessHttp(URL, routes_alone))
        yield agent
        agent.raise_any_crash()


def _private_copy(app: Flask | A2A, url_prefix: str | None, database_url: str) -> Mount:
    if isinstance(app, Flask):
        original = _find(app, url_prefix)
        a2a, host, settings = original.a2a, app, original.settings
    else:
        a2a, host = app, Flask(__name__)
        settings = load_settings(app.settings_given | IGNORED_SETTINGS, {})
    own = settings.model_copy(update=IGNORED_SETTINGS | {"database_url": database_url})
    mount = Mount(a2a, host, "", own)
    if isinstance(a2a, Agent) and type(a2a).card is not Agent.card:
        mount.card = a2a.card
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
        card = mount.card(URL)
        super().__init__(URL, card, list(cards.interfaces(card, URL)), http)
        self._crashes: dict[str | None, BaseException] = {}
        mount.on_crash.append(self._crashes.__setitem__)

    def get(self, task: RemoteTask | str, **options: Any) -> RemoteTask:
        found = super().get(task, **options)
        self._raise_if_crashed(found.id, found.state)
        return found

    def _follow(self, events: Events, deadline: Deadline, tracker: Tracker) -> Iterator[Update]:
        try:
            for update in super()._follow(events, deadline, tracker):
                self._raise_if_crashed(update.task_id, update.state)
                yield update
        except A2AError:
            self.raise_any_crash()  # That of a skill with task=False comes as an error.
            raise

    def _raise_if_crashed(self, task_id: str | None, state: State) -> None:
        if state is State.FAILED and task_id in self._crashes:
            raise self._crashes.pop(task_id)

    def raise_any_crash(self) -> None:
        if self._crashes:
            raise self._crashes.popitem()[1] from None
