"""The `memory` column of a task: the author's `turn.memory`, with our own notes under one key.

It is kept while the task waits for an answer. A terminal task keeps only what later turns of its
conversation need: whatever was put under LASTING, and whether its last words were the server's.
"""

import json

from ..core.wire import Json

OURS = "flask_a2a"
LASTING = "lasting"
ENDS_IN_NOTICE = "notice"


def read_memory(stored: str) -> Json:
    memory = json.loads(stored)
    return memory if isinstance(memory, dict) else {}  # Format 1 stored any JSON value.


def when_terminal(stored: str, ends_in_notice: bool) -> str:
    ours = read_memory(stored).get(OURS)
    lasting = {LASTING: ours[LASTING]} if isinstance(ours, dict) and LASTING in ours else {}
    lasting |= {ENDS_IN_NOTICE: True} if ends_in_notice else {}
    return json.dumps({OURS: lasting} if lasting else {})
