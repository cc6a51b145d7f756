"""What client/ and llm/ tell a tracer. These do nothing, and ext/tracing replaces `current`."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any


class TraceHooks:
    def headers(self) -> dict[str, str]:
        """The headers that carry the trace on to another agent."""
        return {}

    def model_call(self, endpoint: Any, answer: Any) -> AbstractContextManager[object]:
        """Goes around a request to a model. It is given llm's Endpoint and Answer."""
        return nullcontext()

    def tool_call(self, name: str | None, call_id: str) -> AbstractContextManager[object]:
        """Goes around a tool. The name is None if the model called one that does not exist."""
        return nullcontext()


current = TraceHooks()
