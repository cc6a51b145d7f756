"""Fills a running server's store through the Store's own API, which is far quicker than calls."""

from contextlib import closing

from flask_a2a.model import Artifact, ArtifactUpdate, Message, Part, Role, State
from flask_a2a.sqlite import SQLite
from flask_a2a.store import Store, TaskRow
from flask_a2a.wire import new_id


def store_echoes(server, count, state=State.COMPLETED):
    """Adds `count` tasks that ended in `state` to the store of the echo agent."""
    database = SQLite(f"sqlite:///{server.folder / 'a2a-tasks.db'}")
    with closing(Store(database, "Echo Agent", lease_seconds=15)) as store:
        for number in range(count):
            task = TaskRow(new_id(), owner="", context_id=new_id(), alias=None, skill="echo")
            assert store.append(task, _events_of_an_echo(task, f"hello {number}", state))


def _events_of_an_echo(task, words, state):
    ids = {"task_id": task.id, "context_id": task.context_id}
    answer = Artifact(artifact_id=new_id(), parts=[Part(text=f"Echo: {words}")])
    return [
        Message(message_id=new_id(), role=Role.USER, parts=[Part(text=words)], **ids),
        task.status(State.SUBMITTED),
        task.status(State.WORKING),
        ArtifactUpdate(artifact=answer, last_chunk=True, **ids),
        task.status(state),
    ]
