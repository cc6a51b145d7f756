"""Fills a running server's store through the Store's own API, which is far quicker than calls."""

from contextlib import closing

from flask_a2a.core.model import Artifact, ArtifactUpdate, Message, Part, Role, State
from flask_a2a.core.wire import new_id
from flask_a2a.durable.sqlite import SQLite
from flask_a2a.durable.store import Store


def store_echoes(server, count, state=State.COMPLETED):
    """Adds `count` tasks that ended in `state` to the store of the echo agent."""
    with closing(SQLite(f"sqlite:///{server.folder / 'a2a-tasks.db'}")) as database:
        store = Store(database, "Echo Agent", lease_seconds=15)
        for number in range(count):
            log = store.new_log(owner="", context_id=new_id(), skill_id="echo", alias=None)
            assert log.append(_events_of_an_echo(log, f"hello {number}", state), after=0)


def _events_of_an_echo(log, words, state):
    ids = {"task_id": log.id, "context_id": log.context_id}
    answer = Artifact(artifact_id=new_id(), parts=[Part(text=f"Echo: {words}")])
    return [
        Message(message_id=new_id(), role=Role.USER, parts=[Part(text=words)], **ids),
        log.status_event(State.SUBMITTED),
        log.status_event(State.WORKING),
        ArtifactUpdate(artifact=answer, last_chunk=True, **ids),
        log.status_event(state),
    ]
