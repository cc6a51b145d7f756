"""Safe retries: a send that repeats an Idempotency-Key is given the first one's task.

The key is stored in its message's own transaction. So of two sends with one key, in whichever
processes and however close together, only one is stored. The other then looks up its task.
"""

import hashlib
import json
from functools import partial
from typing import Any

from flask import request

from ..core.agent import Handler
from ..core.errors import Fault, ProtocolError, quoted
from ..core.model import TURN_OVER, StatusUpdate
from ..core.wire import Json
from ..durable.appends import Append
from ..durable.database import Execute, OutcomeUnknown
from ..durable.store import SqlLog, Store
from ..durable.tasks import UsersCall
from ..skills.tasks import SkillTasks
from ..web.card import IDEMPOTENCY, ProtocolExtension
from ..web.methods import SEND, SENDING
from ..web.mount import Mount
from ..web.strangers import current_user

HEADER = "Idempotency-Key"
LONGEST_KEY = 255


def install(mount: Mount) -> None:
    mount.wrap(SENDING, partial(_perform_once, mount.tasks))
    mount.card_edits.append(partial(_list_on_card, mount.tasks))


def _list_on_card(tasks: SkillTasks, card: Json, url: str) -> None:
    skills = tasks.skills
    covered = [each["id"] for each in card["skills"] if skills[each["id"]].makes_task]
    about = f"A send that repeats its {HEADER} header gets the same task, and runs nothing."
    # A message that names no skill may reach one that this card does not show.
    params = {"skills": covered, "everySkill": all(each.makes_task for each in skills.values())}
    listed = ProtocolExtension(uri=IDEMPOTENCY, description=about, params=params)
    card["capabilities"].setdefault("extensions", []).append(listed.to_wire())


def _perform_once(tasks: SkillTasks, proceed: Handler, call: UsersCall) -> Any:
    if HEADER not in request.headers:
        return proceed(call)
    key = Key(tasks.store, call)
    call.extra_writes.append(key.save)
    try:
        return proceed(call)
    except ProtocolError as refusal:
        # A repeat is always refused: its key is taken, or the question has been answered.
        if isinstance(refusal, OutcomeUnknown) or not (log := key.first_task()):
            raise
    so_far, history_length = log.add_up(), call.params.options.history_length
    if call.method == SEND:
        return tasks.result(call, log, so_far)
    if so_far.status.state not in TURN_OVER:
        return tasks.events(log, so_far, history_length, until=TURN_OVER)
    # Like any stream, this one ends in a status.
    last = StatusUpdate(task_id=log.id, context_id=log.context_id, status=so_far.status)
    return iter([[so_far.task(history_length)], [last]])


class Key:
    """A call's key, which is its user's own, and a digest of the message that it came with."""

    def __init__(self, store: Store, call: UsersCall) -> None:
        self._text = request.headers[HEADER].strip().strip('"')  # The IETF's draft has quotes.
        if not 0 < len(self._text) <= LONGEST_KEY or not self._text.isprintable():
            problem = f"{HEADER} must be 1 to {LONGEST_KEY} printable characters, such as a UUID."
            raise ProtocolError(Fault.INVALID_PARAMS, problem)
        self._store = store
        self._primary_key = store.agent, current_user(self._text, HEADER), self._text
        self._digest = _digest(call)

    def first_task(self) -> SqlLog | None:
        sql = "SELECT task, digest FROM idempotency_keys WHERE agent = ? AND owner = ? AND key = ?"
        for task_id, digest in self._store.database.query(sql, *self._primary_key):
            if (row := self._store.get(task_id)) and digest != self._digest:
                raise ProtocolError(
                    Fault.INVALID_PARAMS,
                    f"The {HEADER} {quoted(self._text)} came with another message before. Repeat "
                    "its parts, metadata, taskId and contextId exactly, or use a new key.",
                )
            return self._store.log_of(row) if row else None
        return None

    def save(self, execute: Execute, append: Append) -> None:
        """A key whose task is gone is free."""
        sql = """INSERT INTO idempotency_keys VALUES (?, ?, ?, ?, ?) ON CONFLICT (agent, owner, key)
            DO UPDATE SET digest = excluded.digest, task = excluded.task
            WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE id = idempotency_keys.task)
            RETURNING task"""
        if not execute(sql, *self._primary_key, self._digest, append.log.id):
            raise ProtocolError(Fault.UNAVAILABLE, f"The {HEADER} is taken. Try again.")


def _digest(call: UsersCall) -> str:
    message = call.params.message
    what_counts = [
        [part.to_wire() for part in message.parts],
        call.params.all_metadata,
        message.task_id or None if call.alias is None else _given_alias(),
        message.context_id or None,
    ]
    return hashlib.sha256(json.dumps(what_counts, sort_keys=True).encode()).hexdigest()


def _given_alias() -> object:
    """A2A 0.1's name for the task, as it was sent. Some routes make one up, or replace it."""
    match request.get_json(force=True):
        case {"params": {"id": given}} | {"id": given, "message": _}:
            return given
    return None
