"""Tasks for declared skills.

A skill with task=False answers with a bare Message. It runs on the core's log in memory, which
nobody can look up, and its outcome becomes that message.
"""

from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import Any

from ..core.errors import Fault, ProtocolError, quoted
from ..core.log import Log, Stream, TaskSoFar
from ..core.model import MAX_PARTS, TURN_OVER, Event, Message, Role, State, Task, text_of
from ..core.tasks import Tasks
from ..core.turn import Skill
from ..core.wire import new_id
from ..durable import queries
from ..durable.resuming import RESUMED
from ..durable.store import SqlLog
from ..durable.tasks import DurableTasks
from . import file
from .markdown import MARK, MARKDOWN
from .skill import DeclaredSkill
from .turn import Turn

WEBHOOKS_ARE_OFF = (
    "Push notifications are off. To turn them on, list the hosts that webhooks may go to in the "
    "agent's A2A_PUSH_HOSTS."
)


class SkillTasks(DurableTasks):
    skills: Mapping[str, DeclaredSkill]
    turn_class = Turn
    choose_skill: Callable[[file.Message], str]  # The agent's own method, which may be overridden.

    def _skill_id_for(self, call: Any) -> str:
        message = file.Message(**vars(call.params.message))
        message.metadata = call.params.all_metadata if call.params.metadata else message.metadata
        chosen, context_id = self.choose_skill(message), message.context_id
        if not context_id or "skillId" in call.params.all_metadata:
            return chosen
        # Some clients answer a typed skill's question with its context's id, and nothing more.
        if typed := {id for id, skill in self.skills.items() if skill.schemas} - {chosen}:
            waiting = queries.waiting_before(self.store, call.user, context_id, new_id())
            return waiting.skill_id if waiting and waiting.skill_id in typed else chosen
        return chosen

    def _skill(self, skill_id: str) -> Skill:
        if skill_id not in self.skills:  # The refusal names no skill that the public card hides.
            public = ", ".join(id for id, skill in self.skills.items() if not skill.is_extended)
            fix = f"Set metadata.skillId to one of: {public}."
            raise ProtocolError(
                Fault.INVALID_PARAMS, f"There is no skill {quoted(skill_id)}. {fix}"
            )
        return self.skills[skill_id]

    def _new_log(self, call: Any, skill_id: str) -> Log:
        if skill_id in self.skills and not self.skills[skill_id].makes_task:
            return Tasks._new_log(self, call, skill_id)
        return super()._new_log(call, skill_id)

    def _check_call(self, call: Any, skill: Skill) -> None:
        skill.check_input(call.params.message)
        has_webhook = call.params.options.task_push_notification_config is not None
        if (
            has_webhook
            and self.skills[skill.card["id"]].makes_task
            and not self.settings.push_hosts
        ):
            raise ProtocolError(Fault.PUSH_NOTIFICATION_NOT_SUPPORTED, WEBHOOKS_ARE_OFF)

    def _start(self, call: Any, log: Log, opening: list[Event], after: int) -> bool:
        if modes := call.params.options.accepted_output_modes:
            call.notes["accepted_output_modes"] = modes
        if self.skills[log.skill_id].resumes:
            call.notes[RESUMED] = 0
        if not isinstance(log, SqlLog):
            call.params.message.task_id = None
        return super()._start(call, log, opening, after)

    def result(self, call: Any, log: Log, so_far: TaskSoFar) -> Task | Message:
        if isinstance(log, SqlLog):
            return super().result(call, log, so_far)
        return _as_message(log, so_far)

    def events(
        self, log: Log, so_far: TaskSoFar, history_length: int | None, until: Collection[State]
    ) -> Stream:
        if isinstance(log, SqlLog):
            return super().events(log, so_far, history_length, until)
        return iter([[_as_message(log, so_far)]])


def _as_message(log: Log, so_far: TaskSoFar) -> Message:
    """Waits for the turn's end. With no task to fail, a failure is an error."""
    for event in chain.from_iterable(log.follow(so_far.seq, until=TURN_OVER)):
        so_far.add(event)
    state, said = so_far.status.state, so_far.status.message
    if state in (State.FAILED, State.REJECTED):
        fault = Fault.INTERNAL_ERROR if state is State.FAILED else Fault.INVALID_PARAMS
        raise ProtocolError(fault, text_of(said.parts) if said else f"The skill ended as {state}.")
    parts = [part for artifact in so_far.task().artifacts or [] for part in artifact.parts]
    parts += said.parts if said else []
    if not 0 < len(parts) <= MAX_PARTS:
        problem = f"The skill gave {len(parts)} parts. A message holds 1 to {MAX_PARTS}."
        raise ProtocolError(Fault.INTERNAL_ERROR, problem)
    is_markdown = any(part.text is not None and part.media_type == MARKDOWN for part in parts)
    return Message(
        message_id=new_id(),
        role=Role.AGENT,
        parts=parts,
        context_id=log.context_id,
        metadata=MARK if is_markdown else None,
    )
