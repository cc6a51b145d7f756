"""ListTasks: a page of a user's tasks."""

import base64
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from ..core.errors import Fault, ProtocolError
from ..core.model import State, Task
from ..core.wire import timestamp
from ..durable import queries
from ..durable.store import Store, TaskRow
from .methods import ListParams, TaskPage

DEFAULT_PAGE_SIZE = 50
FULL_PAGE_BYTES = 16 * 2**20


def list_tasks(store: Store, owner: str, params: ListParams) -> TaskPage:
    """Newest first. The token is the last task's place in that order, so arrivals shift nothing."""
    after = params.status_timestamp_after
    search = queries.Search(
        owner,
        context_id=params.context_id,
        state=None if params.status is State.UNSPECIFIED else params.status,
        changed_since=_comparable(after) if after else None,
    )
    total = queries.count(store, search)
    size = params.page_size or DEFAULT_PAGE_SIZE
    before = _read_token(params.page_token) if params.page_token else None
    found = queries.newest(store, search, limit=size + 1, before=before)
    tasks = list(_page(store, found[:size], params))
    token = _write_token(found[len(tasks) - 1]) if len(found) > len(tasks) else ""
    return TaskPage(tasks=tasks, next_page_token=token, page_size=size, total_size=total)


def _page(store: Store, rows: list[TaskRow], params: ListParams) -> Iterator[Task]:
    """Reads only the events that were asked for, and ends early if the tasks hold large files."""
    unwanted = [] if params.include_artifacts else ["artifactUpdate"]
    unwanted += ["message"] if params.history_length == 0 else []
    room = FULL_PAGE_BYTES
    for row in rows:
        task = store.log_of(row).add_up(unwanted).task(params.history_length)
        task.artifacts = (task.artifacts or []) if params.include_artifacts else None
        yield task
        if (room := room - len(task.model_dump_json(exclude_defaults=True))) <= 0:
            return


def _comparable(moment: datetime) -> str:
    try:
        return timestamp(moment + timedelta(microseconds=999))  # Rounds up to a millisecond.
    except OverflowError:
        raise ProtocolError(Fault.INVALID_PARAMS, "statusTimestampAfter is out of range.") from None


def _write_token(last: TaskRow) -> str:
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
