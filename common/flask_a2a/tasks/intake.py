"""Decides which task and skill a message is for, or refuses it. Nothing is stored yet."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..protocol.errors import Fault, ProtocolError, quoted
from ..protocol.fields import Json, new_id
from ..protocol.model import FINAL, WAITING, Message, Role
from ..protocol.operations import AliasedSendParams, SendParams
from .skill import Skill
from .store import Record, Store


@dataclass
class Intake:
    store: Store
    skills: Mapping[str, Skill]
    choose_skill: Callable[[Message], str]

    def accept(self, user: str, params: SendParams) -> tuple[Skill, Record]:
        """Also gives the message the ids of its task and its context."""
        message = params.message
        if message.role is not Role.USER:
            raise ProtocolError(Fault.INVALID_PARAMS, "message.role must be the user's role.")
        metadata = (params.metadata or {}) | (message.metadata or {})
        task = self._waiting_task(user, params) or self._new_task(user, params, metadata)
        skill = self._skill(task.skill)
        skill.check_input(message)
        task.metadata = json.dumps(metadata)
        message.context_id = task.context_id
        message.task_id = task.id if skill.makes_task else None
        return skill, task

    def _waiting_task(self, user: str, params: SendParams) -> Record | None:
        """The task that this message answers, or None if it starts a new one."""
        message = params.message
        if isinstance(params, AliasedSendParams):
            task = self.store.find(user, params.alias)
            # Tutorials send the same name on every run, so a finished task gives its alias up.
            if not task or (task.state in FINAL and task.alias == params.alias):
                return None
        elif message.task_id:
            task = self.store.require(user, message.task_id)
        else:
            return None
        if message.context_id and message.context_id != task.context_id:
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                f"The task belongs to the context {quoted(task.context_id)}. "
                "Send that as contextId (sessionId in 0.1), or leave it out.",
            )
        if task.state not in WAITING:
            raise ProtocolError(
                Fault.UNSUPPORTED_OPERATION,
                f"The task is {task.state}, and takes a message only while it waits for one. "
                "Start a new task in the same context, with contextId (sessionId in 0.1) "
                f"{quoted(task.context_id)} and without this task's id.",
            )
        return task

    def _new_task(self, user: str, params: SendParams, metadata: Json) -> Record:
        message = params.message
        asked = message.model_copy(update={"metadata": metadata}) if params.metadata else message
        return Record(
            id=new_id(),
            owner=user,
            context_id=message.context_id or new_id(),
            alias=params.alias if isinstance(params, AliasedSendParams) else None,
            skill=self.choose_skill(asked),
        )

    def _skill(self, skill_id: str) -> Skill:
        if skill_id not in self.skills:
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                f"There is no skill {quoted(skill_id)}. "
                f"Set metadata.skillId to one of: {', '.join(self.skills)}.",
            )
        return self.skills[skill_id]
