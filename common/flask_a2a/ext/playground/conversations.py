"""A user's conversations. A2A can list only tasks, and only in 1.0."""

from flask import Response, request
from pydantic import Field, ValidationError

from ...core.errors import Fault, ProtocolError, quoted
from ...core.model import Id, Message, State, text_of
from ...core.rpc import json_reply
from ...core.wire import Json, WireObject
from ...durable import queries
from ...durable.store import Store, TaskRow
from ...web.mount import Mount
from ...web.strangers import current_user, may_use

PAGE_SIZE = 20
TITLE_LENGTH = 80
SHORT_ID_LENGTH = 8  # As in dom.js.


class Query(WireObject):
    id: Id = ""
    skip: int = Field(0, ge=0, lt=2**31)


def page_of_all(mount: Mount) -> Response:
    """The conversations that changed last, after the first `skip` of them."""
    store = mount.tasks.store
    total, found = queries.contexts(store, current_user(), PAGE_SIZE, _read_query().skip)
    rows = [row for context in found if (row := _summary(store, context))]
    return json_reply({"conversations": rows, "total": total, "pageSize": PAGE_SIZE})


def one(mount: Mount) -> Response:
    """The tasks of a conversation, oldest first. `id` names it, or any one of its tasks."""
    store, asked = mount.tasks.store, _read_query().id
    user = current_user(asked)
    named = store.find(user, asked) or _find_by_short_id(store, user, asked)
    context_id = named.context_id if named else asked
    if named and not may_use(context_id):  # Other callers may have chosen that name too.
        tasks = [named]
    else:
        tasks = queries.newest(store, queries.Search(user, context_id)) if context_id else []
    if not tasks:
        problem = f"You have no task or conversation with the id {quoted(asked)}."
        raise ProtocolError(Fault.TASK_NOT_FOUND, problem)
    listed = [_described(store, task) for task in sorted(tasks, key=lambda task: task.id)]
    chosen = _described(store, named) if named else listed[-1]
    return json_reply({"contextId": context_id, "tasks": listed, "chosen": chosen})


def running_task(mount: Mount) -> Response:
    """The task that the message `id` started. A send with no stream tells that only at its end."""
    store, message_id = mount.tasks.store, _read_query().id
    user = current_user(message_id, "messageId")
    # In the order that a task goes through them, so that none slips between the two.
    for state in (State.SUBMITTED, State.WORKING):
        for task in queries.newest(store, queries.Search(user, state=state)):
            if (first := _first_message(store, task)) and first.message_id == message_id:
                return json_reply({"taskId": task.id})
    raise ProtocolError(Fault.TASK_NOT_FOUND, "No task is running for this message.")


def _read_query() -> Query:
    try:
        return Query.model_validate(request.args.to_dict())
    except ValidationError as error:
        found = error.errors()[0]
        problem = f"The {found['loc'][0]} is not valid. {found['msg']}."
        raise ProtocolError(Fault.INVALID_PARAMS, problem) from None


def _summary(store: Store, context: queries.Context) -> Json | None:
    first, current = store.get(context.first_task), store.get(context.current_task)
    if not first or not current:
        return None  # It was purged a moment ago.
    return {
        "id": context.id,
        "title": _title(_first_message(store, first)),
        "tasks": context.tasks,
        "state": current.state.value,
        "time": context.changed_at,
    }


def _first_message(store: Store, task: TaskRow) -> Message | None:
    events = store.log_of(task).read(limit=1)
    return next((each for each in events if isinstance(each, Message)), None)


def _title(message: Message | None) -> str:
    if not message:
        return "A message"
    part = message.parts[0]
    if part.is_data:
        pairs = part.data.items() if isinstance(part.data, dict) else [("data", part.data)]
        other = ", ".join(f"{name}: {value}" for name, value in pairs)
    else:
        other = part.filename or ""
    return (text_of(message.parts).strip() or other or "A message")[:TITLE_LENGTH]


def _find_by_short_id(store: Store, user: str, asked: str) -> TaskRow | None:
    """The page shows only the end of an id, after "…". A context with that very id comes first."""
    end = asked.removeprefix("…")
    if len(end) != SHORT_ID_LENGTH or queries.count(store, queries.Search(user, asked)):
        return None
    ends = [f"substr({id}, length({id}) - {SHORT_ID_LENGTH - 1})" for id in ("id", "alias")]
    condition = f"owner = ? AND ? IN ({', '.join(ends)}) ORDER BY id DESC LIMIT 1"
    return next(iter(store.select(condition, user, end)), None)


def _described(store: Store, task: TaskRow) -> Json:
    return {"id": task.id, "knownAs": _known_as(store, task), "state": task.state.value}


def _known_as(store: Store, task: TaskRow) -> str:
    """The name that a 0.1 caller gave the task, unless a later task has taken that name."""
    holder = store.find(task.owner, task.alias) if task.alias and may_use(task.alias) else None
    return task.alias if task.alias and holder and holder.id == task.id else task.id
