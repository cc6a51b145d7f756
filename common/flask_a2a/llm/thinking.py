"""Some models open their answer with their thoughts, between <think> and </think>."""

OPEN, CLOSE = "<think>", "</think>"


class WithoutThinking:
    """Takes an answer a piece at a time. A tag may be split over several pieces."""

    def __init__(self) -> None:
        self._held = ""
        self._is_thinking = False
        self._is_past = False

    def feed(self, piece: str) -> str:
        """The part of the answer that this piece adds."""
        if self._is_past:
            return piece
        text = (self._held + piece).lstrip()
        if not self._is_thinking and OPEN.startswith(text):
            self._held = text
            return ""
        if self._is_thinking or text.startswith(OPEN):
            _, closed, after = text.partition(CLOSE)
            self._is_thinking, self._held = not closed, "" if closed else text[-len(CLOSE) :]
            return self.feed(after) if closed else ""
        self._is_past, self._held = True, ""
        return text

    def rest(self) -> str:
        """What was held back as the start of a tag, and turned out to be the whole answer."""
        return "" if self._is_thinking or self._held == OPEN else self._held
