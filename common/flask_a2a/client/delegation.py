"""`ask`: has other agents work on behalf of one of our own tasks.

Each ask has an entry in the journal, which is found again by the order of the asks. It holds:

- `name` and `skill`: who was asked.
- `message_id`: that of the last message to it, and `is_under_way` until that one's turn is over.
- `waiting`: the id of the other task for as long as that is unfinished, and how to reach it.
- `reply`: the other task as its last turn left it. Or `ended`: how the ask failed.
- `digest`: that of the message, if asks overlapped. Then another may come to this entry next time.
"""

import hashlib
import queue
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..core.errors import A2AError
from ..core.model import INTERRUPTED, Part, State
from ..core.turn import AuthRequired, Failed, InputRequired, Misuse, Rejected, Stopped, TurnEnded
from ..core.wire import Json, new_id, write_json
from ..skills import confirm
from ..skills.journal import ASK
from ..skills.turn import Turn
from .ask_call import AskCall, News
from .calls import Calls
from .canceling import CANCEL_TIMEOUT, address_of, cancel
from .interface import DIALECTS, Interface
from .params import Draft
from .results import RemoteTask
from .text import text_in, text_of_messages

# The key in a message's metadata that lists the skills which are waiting for its answer.
ASKED_BY = "flask_a2a.askedBy"
MAX_CHAIN_LENGTH = 10
OUT_OF_ORDER = "Asks that overlap have no order, so a later turn cannot find them. Use ask_all."


class Job(NamedTuple):
    agent: Calls
    draft: Draft
    timeout: float | None = None


def ask_together(turn: Turn, jobs: Sequence[Job]) -> list[RemoteTask]:
    """Returns their completed tasks."""
    turn.sleep(0)  # Stops here after a cancel, and refuses to block the event loop.
    journal = turn._journal
    with journal.scopes.asking():
        asks = [Ask(turn, journal.scopes.next_key(ASK), job) for job in jobs]
        for ask in asks:
            ask.check_entry()
        try:
            _run_until_all_rest(turn, asks)
        except BaseException as error:
            is_for_good = not (isinstance(error, Stopped) and turn.is_left_to_another())
            for ask in asks:
                ask.abandon(error, is_for_good)
            raise
    tasks = [ask.task() for ask in asks]
    for ask, task in zip(asks, tasks, strict=True):
        if task.state in INTERRUPTED:
            raise Misuse(OUT_OF_ORDER) if journal.scopes.asks_overlapped else ask.question()
    return tasks


def _run_until_all_rest(turn: Turn, asks: list["Ask"]) -> None:
    news = News()
    running = {call: ask for ask in asks if (call := ask.start(news))}
    while running:
        with suppress(queue.Empty):
            call, progress = news.get(timeout=0.1)
            if progress is None:
                running.pop(call).finish(call)
            else:
                running[call].note_progress(call, progress)
        turn.sleep(0)


class Ask:
    def __init__(self, turn: Turn, key: str, job: Job) -> None:
        self._turn, self._key = turn, key
        self._agent, self._draft, self._timeout = job
        self._skill = job.draft.skill or (job.agent.skills[0].id if job.agent.skills else "")
        self._entry: Json = turn._journal.get(key) or {}
        self._call: AskCall | None = None
        self._parts: list[Part] = []  # Of the message, if this turn is the first to make this ask.
        self._trouble = ""  # Why the agent did not take the caller's answer.

    def check_entry(self) -> None:
        """Raises what this ask raised in an earlier turn, or an author's slip."""
        entry, name = self._entry, self._agent.name
        if not entry:
            self._parts = self._draft.params().message.parts
        elif entry.get("digest") and entry["digest"] != _digest(self._draft.params().message.parts):
            raise Misuse(OUT_OF_ORDER)
        elif (entry["name"], entry["skill"]) != (name, self._skill):
            raise Failed(
                f"This task asked {entry['name']} before its question, and now asks {name} in "
                "its place. A skill must make its asks in the same order."
            )
        elif ended := entry.get("ended"):
            raise (Rejected if ended["state"] == State.REJECTED else Failed)(ended["words"])

    def _save(self, **changes: Any) -> None:
        has_overlapped = self._turn._journal.scopes.asks_overlapped
        if has_overlapped and self._parts and "digest" not in self._entry:
            changes["digest"] = _digest(self._parts)
        self._entry |= {"name": self._agent.name, "skill": self._skill, **changes}
        self._turn._journal.replace(ASK, self._key, self._entry)

    def start(self, news: News) -> AskCall | None:
        """Sends the message or the caller's answer, or goes on with one that was cut off."""
        turn, entry, draft = self._turn, self._entry, self._draft
        answer_id = turn._journal.questions.take_answer(self._key)
        was_cut_off = entry.get("is_under_way")
        has_new_answer = answer_id not in (None, entry.get("message_id"))
        if entry and not was_cut_off and not has_new_answer:
            return None
        if answer_id:
            draft = Draft(turn.text or None, turn.data, turn.files, task=entry["waiting"])
        metadata = {**(draft.metadata or {}), **self._chain()}
        # The id is also the Idempotency-Key, so a message that is sent again starts no second task.
        message_id = answer_id or entry.get("message_id") or new_id()
        draft = replace(draft, metadata=metadata, message_id=message_id)
        self._save(message_id=message_id, is_under_way=True)
        turn.progress(f"Asking {self._agent.name}")
        timeout = self._timeout or turn.seconds_left + CANCEL_TIMEOUT
        call = self._call = AskCall(self._agent, draft, timeout)
        if was_cut_off and entry.get("waiting"):
            question = entry["reply"]["task"]["status"] if answer_id else None
            call.resume(entry["waiting"], question, news)
        else:
            call.send(news)
        return call

    def _chain(self) -> Json:
        """Refuses to ask a skill that is itself waiting for us, which could go round for ever."""
        turn, name = self._turn, self._agent.name
        given = turn.metadata.get(ASKED_BY)
        chain = given if isinstance(given, list) else []
        if [name, self._skill] in chain or len(chain) >= MAX_CHAIN_LENGTH:
            raise Failed(f"{name} was not asked, since that would go round in a loop.")
        return {ASKED_BY: [*chain, [turn.store.agent, turn.log.skill_id]]}

    def note_progress(self, call: AskCall, words: str) -> None:
        if call.task_id != self._entry.get("waiting"):
            self._save(waiting=call.task_id, **address_of(self._agent._channel))
        if words:
            self._turn.progress(f"{self._agent.name}: {words}")

    def finish(self, call: AskCall) -> None:
        """Records what the agent did. Its refusal or its failure becomes ours."""
        name, task = self._agent.name, call.outcome
        if isinstance(task, A2AError):
            if "reply" in self._entry and call.may_be_sent_again():
                self._trouble = f"{name} did not take that answer. {task} "
                return self._save(is_under_way=False)
            raise Failed(f"{name} could not do its part. {task}") from task
        if not isinstance(task, RemoteTask):
            raise task or AssertionError
        if task.state in INTERRUPTED:
            shown = _texts(self._stored_task()) if "reply" in self._entry else {}
            address = address_of(self._agent._channel)
            return self._save_reply(task, waiting=task.id, shown=shown, **address)
        call.task_id = self._entry["waiting"] = None
        if task.state is State.REJECTED:
            raise Rejected(f"{name} refused: {task.message or 'it gave no reason.'}")
        try:
            task.raise_for_state()
        except A2AError as error:
            raise Failed(f"{name} could not do its part. {error}") from None
        self._save_reply(task)
        self._turn.progress(f"{name} has finished")

    def _save_reply(self, task: RemoteTask, **more: Any) -> None:
        reply = {"task" if task.id else "message": task.to_wire()}
        messaged = [[part.to_wire() for part in parts] for parts in task._messaged]
        self._save(reply=reply, messaged=messaged, is_under_way=False, **more)

    def task(self) -> RemoteTask:
        """It has completed, or waits for an answer."""
        outcome = self._call and self._call.outcome
        return outcome if isinstance(outcome, RemoteTask) else self._stored_task()

    def _stored_task(self) -> RemoteTask:
        reply: Any = Interface("", DIALECTS["1.0"]).read(self._entry["reply"])
        messaged = [[*map(Part.model_validate, parts)] for parts in self._entry["messaged"]]
        return RemoteTask(reply, messaged, self._agent._separator)

    def question(self) -> TurnEnded:
        """It follows what the agent wrote since its last one, such as the choices to pick from."""
        task, name, shown = self.task(), self._agent.name, self._entry.get("shown", {})
        new = [text.removeprefix(shown.get(id, "")) for id, text in _texts(task).items()]
        written = [text.strip() for text in [*new, text_of_messages(task._messaged)]]
        # Some servers give the question as an artifact too.
        lines = dict.fromkeys(filter(None, [*written, task.message]))
        words = "\n".join(lines) or task.text or f"{name} needs more from you."
        if not self._turn.task_id:
            return Failed(
                f"{name} has a question, which a skill with task=False cannot put: {words}"
            )
        kind = AuthRequired if task.state is State.AUTH_REQUIRED else InputRequired
        ending: TurnEnded = kind(self._trouble + words)
        data = [part.data for part in task._said if isinstance(part.data, dict)]
        ending.data = data[0] if data else None  # Such as the schema of a form.
        if ending.data == {"schema": confirm.SCHEMA}:
            return self._turn._journal.questions.approval(self._key, ending)
        self._turn._journal.questions.await_answer(self._key)
        return ending

    def abandon(self, cause: BaseException, is_for_good: bool) -> None:
        """Cancels the other task, unless the turn that resumes ours is to follow it."""
        if self._call:
            self._call.abandon(must_cancel=is_for_good)
        if not is_for_good:
            return
        task_id = self._call.task_id if self._call else self._entry.get("waiting")
        cancel(self._agent._channel, task_id)
        # The skill may catch this and go on, and must then get the same again in a later turn.
        state = cause.state if isinstance(cause, TurnEnded) else State.FAILED
        words = str(cause) if isinstance(cause, TurnEnded) else f"{self._agent.name} was not heard."
        self._entry = {}
        with suppress(Stopped):  # The other asks are still to be abandoned.
            self._save(ended={"state": state.value, "words": words})


def _digest(parts: list[Part]) -> str:
    return hashlib.sha256(write_json([each.to_wire() for each in parts])).hexdigest()


def _texts(task: RemoteTask) -> dict[str, str]:
    return {each.artifact_id: text_in(each.parts, task._separator) for each in task.artifacts}
