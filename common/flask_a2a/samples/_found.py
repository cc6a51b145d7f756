"""What was found in one text."""

from dataclasses import dataclass, field


@dataclass
class Found:
    numbers: list[str] = field(default_factory=list)  # As strings, which take half the memory.
    skipped: list[str] = field(default_factory=list)
    unit: str = ""
    columns: list[tuple[str, list[str]]] = field(default_factory=list)  # Headings and numbers.
    notes: list[str] = field(default_factory=list)
    why_skipped: str = ""
