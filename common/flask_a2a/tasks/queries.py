"""Reads that span many tasks: a conversation, a page of a list, and recent changes of status."""

import base64
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone

from ..protocol.errors import Fault, ProtocolError
from ..protocol.fields import timestamp
from ..protocol.fold import Fold
from ..protocol.model import Message, Role, State, StatusUpdate, Task
from ..protocol.operations import ListParams, TaskPage
from .store import Record, Store

DEFAULT_PAGE_SIZE = 50
FULL_PAGE_BYTES = 16 * 2**20
# A status is stamped before it is committed, so one may appear with a time slightly in the past.
COMMIT_LAG = timedelta(seconds=5)


def conversation(store: Store, current: Record) -> list[Message]:
    """What was said in a task's context before its latest message. An answer counts as said."""
    earlier = store.select(
        "owner = ? AND context_id = ? AND id < ?", current.owner, current.context_id, current.id
    )
    messages: list[Message] = []
    for record in sorted(earlier, key=lambda each: each.id):
        task = store.fold(record).task()
        messages += task.history or []
        if task.status.state is State.COMPLETED and task.artifacts:
            answer = Message.model_construct(
                message_id=task.artifacts[0].artifact_id,
                role=Role.AGENT,
                parts=task.parts,
                metadata=task.artifacts[0].metadata,
                task_id=task.id,
                context_id=task.context_id,
            )
            messages.append(answer)
    return messages + (store.fold(current).task().history or [])[:-1]


def list_tasks(store: Store, owner: str, params: ListParams) -> TaskPage:
    """Newest first. The token is the last task's place in that order, so arrivals shift nothing."""
    filters: dict[str, object] = {"owner = ?": owner}
    if params.context_id:
        filters["context_id = ?"] = params.context_id
    if params.status and params.status is not State.UNSPECIFIED:
        filters["state = ?"] = params.status.value
    if after := params.status_timestamp_after:
        filters["status_at >= ?"] = _comparable(after)
    condition, values = " AND ".join(filters), list(filters.values())
    total = store.count(condition, *values) if len(filters) > 1 else _stored(store, owner)

    if params.page_token:
        condition += " AND (status_at, id) < (?, ?)"
        values += _read_token(params.page_token)
    size = params.page_size or DEFAULT_PAGE_SIZE
    found = store.select(f"{condition} ORDER BY status_at DESC, id DESC LIMIT ?", *values, size + 1)
    tasks = list(_page(store, found[:size], params))
    token = _write_token(found[len(tasks) - 1]) if len(found) > len(tasks) else ""
    return TaskPage(tasks=tasks, next_page_token=token, page_size=size, total_size=total)


def _page(store: Store, records: list[Record], params: ListParams) -> Iterator[Task]:
    """Reads only the events that were asked for, and ends early if the tasks hold large files."""
    unwanted = [] if params.include_artifacts else ["artifactUpdate"]
    unwanted += ["message"] if params.history_length == 0 else []
    room = FULL_PAGE_BYTES
    for record in records:
        events = store.events(record.id, without=unwanted)
        task = Fold(record.id, record.context_id, events).task(params.history_length)
        if params.include_artifacts:
            task.artifacts = task.artifacts or []
        yield task
        if (room := room - len(task.to_json())) <= 0:
            return


def status_changes(
    store: Store, owner: str, started: str
) -> Iterator[list[tuple[Record, StatusUpdate]]]:
    """Each step gives the changes to any of the owner's tasks since the step before."""
    seen: dict[str, int] = {}
    while True:
        since = max(started, timestamp(datetime.now(timezone.utc) - COMMIT_LAG))
        recent = store.select("owner = ? AND status_at >= ? ORDER BY status_at", owner, since)
        seen = {task.id: seen.get(task.id, 0) for task in recent}
        changes = []
        for task in recent:
            events = store.events(task.id, seen[task.id]) if task.seq > seen[task.id] else []
            seen[task.id] += len(events)
            changes += [
                (task, event)
                for event in events
                if isinstance(event, StatusUpdate) and (event.status.timestamp or "") >= since
            ]
        yield changes


def _stored(store: Store, owner: str) -> int:
    sql = "SELECT stored FROM totals WHERE agent = ? AND owner = ?"
    return sum(stored for (stored,) in store.database.query(sql, store.agent, owner))


def _comparable(moment: datetime) -> str:
    try:
        return timestamp(moment + timedelta(microseconds=999))  # Rounds up to a millisecond.
    except OverflowError:
        raise ProtocolError(Fault.INVALID_PARAMS, "statusTimestampAfter is out of range.") from None


def _write_token(last: Record) -> str:
    return base64.urlsafe_b64encode(f"{last.status_at} {last.id}".encode()).decode().rstrip("=")


def _read_token(token: str) -> list[str]:
    try:
        place = base64.urlsafe_b64decode(token + "==").decode()
    except ValueError:
        place = ""
    if not re.fullmatch(r"[-\d:.T]+Z [-\da-f]+", place):
        problem = "pageToken is not valid. Send the last reply's nextPageToken, or none."
        raise ProtocolError(Fault.INVALID_PARAMS, problem)
    return place.split()
