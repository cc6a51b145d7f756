"""The `memory` column of a task: the author's `turn.memory`, with our own notes under one key.

It is written when a turn ends with a question. A terminal task keeps only one note, which says
whether its last words were the server's.
"""

import json

from ..core.wire import Json

OURS = "flask_a2a"
ENDS_IN_NOTICE = "notice"


def read_memory(stored: str) -> Json:
    memory = json.loads(stored)
    return memory if isinstance(memory, dict) else {}  # Format 1 stored any JSON value.


def when_terminal(ends_in_notice: bool) -> Json:
    return {OURS: {ENDS_IN_NOTICE: True}} if ends_in_notice else {}
