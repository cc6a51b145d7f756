"""Safe retries: a send that repeats an Idempotency-Key is given the first one's task.

The key is stored in its message's own transaction. So of two sends with one key, in whichever
processes and however close together, only one is stored. The other then looks up its task.
"""

import hashlib
import json
from functools import partial
from itertools import chain
from typing import Any

from flask import request

from ..card import IDEMPOTENCY, ProtocolExtension
from ..database import Execute
from ..errors import Fault, OutcomeUnknown, ProtocolError, quoted
from ..model import TURN_OVER, StatusUpdate, Task
from ..mount import Mount
from ..operations import Call, open_stream
from ..params import NO_OPTIONS, SENDING, AliasedSendParams, Operation, SendParams
from ..store import TaskRow
from ..tasks import Stream
from ..wire import Json

HEADER = "Idempotency-Key"
LONGEST_KEY = 255


def init_app(mount: Mount) -> None:
    mount.by_header[HEADER] = _perform_once
    mount.card_edits.append(partial(_list_on_card, mount))


def _list_on_card(mount: Mount, card: Json, url: str) -> None:
    skills = mount.a2a.skills
    if covered := [each["id"] for each in card["skills"] if skills[each["id"]].makes_task]:
        about = f"A send that repeats its {HEADER} header gets the same task, and runs nothing."
        # A message that names no skill may reach one that this card does not show.
        params = {"skills": covered, "everySkill": all(each.makes_task for each in skills.values())}
        listed = ProtocolExtension(uri=IDEMPOTENCY, description=about, params=params)
        card["capabilities"].setdefault("extensions", []).append(listed.to_wire())


def _perform_once(call: Call) -> Any:
    perform = call.mount.operations[call.operation]
    if call.operation not in SENDING:
        return perform(call)
    key = Key(call)
    call.extra_writes.append(key.save)
    try:
        return perform(call)
    except ProtocolError as refusal:
        # A repeat is always refused: its key is taken, or the question has been answered.
        if isinstance(refusal, OutcomeUnknown) or not (task := key.first_task()):
            raise
    if call.operation is Operation.STREAM:
        return open_stream(call.mount, _stream_again(call, task))
    return _send_again(call, task)


class Key:
    """A call's key, which is its user's own, and a digest of the message that it came with."""

    def __init__(self, call: Call) -> None:
        self._text = request.headers[HEADER].strip().strip('"')  # The IETF's draft has quotes.
        if not 0 < len(self._text) <= LONGEST_KEY or not self._text.isprintable():
            problem = f"{HEADER} must be 1 to {LONGEST_KEY} printable characters, such as a UUID."
            raise ProtocolError(Fault.INVALID_PARAMS, problem)
        self._store = call.tasks.store
        self._primary_key = self._store.agent, call.user, self._text
        self._digest = _digest(call.params)

    def first_task(self) -> TaskRow | None:
        sql = "SELECT task, digest FROM idempotency_keys WHERE agent = ? AND owner = ? AND key = ?"
        for task_id, digest in self._store.database.query(sql, *self._primary_key):
            if digest != self._digest:
                raise ProtocolError(
                    Fault.INVALID_PARAMS,
                    f"The {HEADER} {quoted(self._text)} came with another message before. Repeat "
                    "its parts, metadata, taskId and contextId exactly, or use a new key.",
                )
            return self._store.get(task_id)
        return None

    def save(self, execute: Execute, task: TaskRow) -> None:
        sql = """INSERT INTO idempotency_keys VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO NOTHING RETURNING task"""
        if not execute(sql, *self._primary_key, self._digest, task.id):
            raise ProtocolError(Fault.UNAVAILABLE, f"The {HEADER} is taken. Try again.")


def _digest(params: SendParams) -> str:
    message = params.message
    what_counts = [
        [part.to_wire() for part in message.parts],
        (params.metadata or {}) | (message.metadata or {}),
        _given_alias() if isinstance(params, AliasedSendParams) else message.task_id or None,
        message.context_id or None,
    ]
    return hashlib.sha256(json.dumps(what_counts, sort_keys=True).encode()).hexdigest()


def _given_alias() -> object:
    """A2A 0.1's name for the task, as it was sent. Some routes make one up, or replace it."""
    match request.get_json(force=True):
        case {"params": {"id": given}} | {"id": given, "message": _}:
            return given
    return None


def _send_again(call: Call, task: TaskRow) -> Task:
    options = call.params.configuration or NO_OPTIONS
    so_far = call.tasks.store.add_up(task)
    if not options.return_immediately and so_far.status.state not in TURN_OVER:
        rest = call.tasks.events_after(task, so_far.count, until=TURN_OVER)
        for event in chain.from_iterable(rest):
            so_far.add(event)
    return so_far.task(options.history_length)


def _stream_again(call: Call, task: TaskRow) -> Stream:
    """The task as it stands, and the rest of its turn. Like any stream, it ends in a status."""
    options = call.params.configuration or NO_OPTIONS
    so_far = call.tasks.store.add_up(task)
    status, seen = so_far.status, so_far.count
    yield [so_far.task(options.history_length)]
    del so_far
    if status.state in TURN_OVER:
        yield [StatusUpdate(task_id=task.id, context_id=task.context_id, status=status, final=True)]
    else:
        yield from call.tasks.events_after(task, seen, until=TURN_OVER)
