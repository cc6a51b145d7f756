"""A rule is a named pattern with an example. A doubt is a reason to refuse, with its rules."""

import re

# Python cannot switch threads during a search, so a long text is searched a window at a time.
WINDOW, OVERLAP = 50_000, 2_000


class Rule:
    """The pattern is verbose and ignores case, and its ^ and $ match on every line.

    `needs` is a character class that every match draws on. It saves searching text that has none.
    """

    def __init__(self, name: str, example: str, pattern: str, needs: str = ".") -> None:
        self.name = name
        self.example = example
        self.pattern = re.compile(pattern, re.VERBOSE | re.IGNORECASE | re.MULTILINE)
        self._needs = re.compile(needs)

    def search(self, text: str) -> re.Match[str] | None:
        if not self._needs.search(text):
            return None
        for start in range(0, len(text), WINDOW):
            found = self.pattern.search(text, start, start + WINDOW + OVERLAP)
            # A match in the overlap may be cut short. The next window sees all of it.
            if found and found.start() < start + WINDOW:
                return found
        return None


class Doubt:
    """The words finish a sentence that starts with what one of the rules found."""

    def __init__(self, words: str, *rules: Rule) -> None:
        self.words = words
        self.rules = rules

    def search(self, text: str) -> re.Match[str] | None:
        return next(filter(None, (rule.search(text) for rule in self.rules)), None)
