"""`turn.history`: what was said in a context, put together from its tasks."""

from . import queries
from .model import Message, Role, State, Task
from .notices import is_notice
from .store import Store, TaskRow


def conversation(store: Store, current: TaskRow) -> list[Message]:
    """What was said in a task's context before its latest message. An answer counts as said."""
    messages: list[Message] = []
    for row in queries.earlier_in_context(store, current):
        task = store.add_up(row).task()
        messages += _said_in(task)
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
    return messages + _said_in(store.add_up(current).task())[:-1]


def _said_in(task: Task) -> list[Message]:
    history = task.history or []
    return [each for each in history if each.role is Role.USER or not is_notice(each.text)]
