"""Which approval, ask or tool an answer is for.

A turn that ends with a question notes the key of whatever asked it. Only that gets the answer.
"""

from typing import TypeVar
from weakref import WeakKeyDictionary

from ..core.turn import TurnEnded
from ..core.wire import Json, new_id

QUESTION = "question"  # The note's key.

Question = TypeVar("Question", bound=TurnEnded)


class Questions:
    """`kept` is the part of the task's memory that is the package's own."""

    def __init__(self, kept: Json) -> None:
        self._kept = kept
        self._approvals: WeakKeyDictionary[TurnEnded, str] = WeakKeyDictionary()
        self._awaiting: str | None = None
        self._is_answer_taken = False

    @property
    def answered_key(self) -> str:
        """The key of whatever this turn's message answers. Empty if that is not in the journal."""
        return str(self._kept.get(QUESTION, {}).get("key", ""))

    @property
    def answers_in_a_row(self) -> int:
        """How many of the last messages, this one too, answered something in the journal."""
        return int(self._kept.get(QUESTION, {}).get("in_a_row", 0))

    def take_answer(self, key: str) -> str | None:
        """If this turn's message is for this key, an id for it that outlasts a restart."""
        if key != self.answered_key:
            return None
        self._is_answer_taken = True
        return str(self._kept[QUESTION]["id"])

    def approval(self, key: str, question: Question) -> Question:
        """The answer is for this key only if this very exception ends the turn."""
        self._approvals[question] = key
        return question

    def await_answer(self, key: str) -> None:
        """The next answer is for this key, in whatever words the skill asks, until it takes one."""
        if not (self._awaited_key() or "").startswith(key):  # An ask within a tool comes first.
            self._awaiting = key

    def _awaited_key(self) -> str | None:
        earlier = self._kept.get(QUESTION, {})
        is_still_owed = earlier.get("is_owed") and not self._is_answer_taken
        return self._awaiting or (earlier["key"] if is_still_owed else None)

    def note(self, question: TurnEnded) -> None:
        """For a turn that ends with this question."""
        approval = self._approvals.get(question)
        if key := approval or self._awaited_key():
            about = {"is_owed": not approval, "in_a_row": self.answers_in_a_row + 1}
            self._kept[QUESTION] = {"key": key, "id": new_id(), **about}
        else:
            self._kept.pop(QUESTION, None)
