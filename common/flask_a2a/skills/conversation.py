"""`turn.history`: what was said in a context, put together from its tasks."""

from ..core.log import Log
from ..core.model import Role, State, Task
from ..durable import queries
from ..durable.memory import ENDS_IN_NOTICE, OURS
from ..durable.notices import UNREADABLE
from ..durable.store import Store
from .file import Message


def conversation(store: Store, owner: str, current: Log) -> list[Message]:
    """What was said in a task's context before its latest message. An answer counts as said."""
    messages: list[Message] = []
    for row in queries.earlier_in_context(store, owner, current):
        task = store.log_of(row).add_up().task()
        said = [Message.of(each) for each in task.history or []]
        if task.status.state in (State.FAILED, State.CANCELED) and _ends_in_notice(store, task):
            said.pop()
        elif task.status.state is State.COMPLETED:
            said += _answer(task)
        messages += said
    history = current.add_up().history
    latest = max((at for at, each in enumerate(history) if each.role is Role.USER), default=0)
    messages += [Message.of(each) for each in history[:latest]]
    return [each for each in messages if each.role is Role.USER or each.text != UNREADABLE]


def _ends_in_notice(store: Store, task: Task) -> bool:
    return ENDS_IN_NOTICE in queries.task_memory(store, task.id).get(OURS, {})


def _answer(task: Task) -> list[Message]:
    if not task.artifacts:
        return []
    answer = Message.model_construct(
        message_id=task.artifacts[0].artifact_id,
        role=Role.AGENT,
        parts=[part for artifact in task.artifacts for part in artifact.parts],
        metadata=task.artifacts[0].metadata,
        task_id=task.id,
        context_id=task.context_id,
    )
    return [answer]
