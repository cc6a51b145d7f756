"""Fits a text of any length, and the conversation before it, into a model's context window."""

from collections import deque
from collections.abc import Iterator, Sequence

from flask_a2a import Failed, File, Message, Turn
from flask_a2a.llm import Model, Overflow
from flask_a2a.llm.completion import CUT_SHORT

from ._follow_ups import REMARK_BYTES, Exchange
from ._prose import read_prose
from ._sentences import cut

PIECE_PROMPT = (
    "Summarize this part of a longer text in a few sentences, in its own language. "
    "Answer with the summary alone."
)
# Said only when there is a summary to follow up, since it distracts a small model.
FOLLOW_UP_PROMPT = "If the user asks for a change to your last summary, rewrite that instead."
LEFT_OUT = "(What I sent is not repeated here.)"
SMALLEST_PIECE = 100


class Window:
    """Asks a model with at most `size` bytes at once, and halves that after each overflow."""

    def __init__(self, turn: Turn, model: Model, size: int) -> None:
        self.turn = turn
        self.model = model
        self.size = size

    def ask(
        self,
        instructions: str,
        text: str,
        remark: str,
        images: Sequence[File],
        earlier: Sequence[Exchange],
    ) -> Iterator[str]:
        """The answer to `text`, with a `remark` on it that is never condensed."""
        while True:
            text = self._condensed(text, self.size)
            history = self._recall(earlier, text)
            question = f"{text}\n\n{remark}".strip() or "Summarize this."
            prompt = f"{instructions} {FOLLOW_UP_PROMPT}" if history else instructions
            try:
                yield from self.model.stream(self.turn, prompt, question, images, history)
                return
            except Overflow as overflow:
                self._halve(overflow, text, *(message.text for message in history))

    def _recall(self, earlier: Sequence[Exchange], text: str) -> list[Message]:
        """As many of the latest exchanges as fit beside the text. The oldest may lack its text."""
        history: list[Message] = []
        room = self.size - _size(text)
        for exchange in earlier:
            summary = exchange.summary
            if not history and _size(text) < min(room, REMARK_BYTES) and _size(summary) > room:
                summary = self._condensed(summary, room)  # A follow-up needs it, however long.
            if (room := room - _size(summary)) < 0:
                break
            sent = read_prose(exchange.sent.text, exchange.sent.files, speakers=True)
            room -= _size(sent)
            shown = sent if sent and room >= 0 else LEFT_OUT
            history[:0] = [_message("ROLE_USER", shown), _message("ROLE_AGENT", summary)]
        return history

    def _condensed(self, text: str, room: int) -> str:
        """Replaces a text by its pieces' summaries until it fits."""
        while _size(text) > min(room, self.size):
            shorter = "\n\n".join(self._summarize_pieces(text))
            if _size(shorter) > 0.9 * _size(text):
                raise Failed("The model does not shorten the text. Try another OPENAI_MODEL.")
            self.turn.progress("Combining the pieces")
            text = shorter
        return text

    def _summarize_pieces(self, text: str) -> list[str]:
        pieces = deque(cut(text, self.size))
        notes: list[str] = []
        while pieces:
            self.turn.progress(f"Summarizing piece {len(notes) + 1} of {len(notes) + len(pieces)}")
            try:
                note = "".join(self.model.stream(self.turn, PIECE_PROMPT, pieces[0]))
            except Overflow as overflow:
                self._halve(overflow, pieces[0])
                pieces = deque(cut("".join(pieces), self.size))
            else:
                notes.append(note.removesuffix(CUT_SHORT))
                pieces.popleft()
        return notes

    def _halve(self, overflow: Overflow, *sent: str) -> None:
        self.size = min(sum(map(_size, sent)), self.size) // 2
        if self.size < SMALLEST_PIECE:
            raise overflow


def _size(text: str) -> int:
    return len(text.encode())


def _message(role: str, text: str) -> Message:
    return Message.model_validate({"messageId": "earlier", "role": role, "parts": [{"text": text}]})
