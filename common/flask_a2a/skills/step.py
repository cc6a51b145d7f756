"""`turn.step`: calls a function once in a task, and keeps its result in the journal."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from ..core.turn import Misuse, json_copy
from ..core.wire import Json
from .journal import STEP, Journal


class Step:
    def __init__(self, journal: Journal, name: str, call: Callable[[], Any]) -> None:
        if not isinstance(name, str):
            raise Misuse('A step starts with its name, as in turn.step("pay", pay, order).')
        self._journal, self._name, self._call = journal, name, call
        self._key = journal.scopes.step_key(name)

    def run(self) -> Any:
        if inspect.iscoroutinefunction(self._call):
            return self._run_async()
        if stored := self._stored_or_begin():
            return self._run_async() if stored["was_awaited"] else stored["result"]
        with self._journal.scopes.within_step(self._key, self._name):
            result = self._call()
            # A plain function, such as a lambda, may hand on what an async one gave.
            return self._finish(result) if inspect.isawaitable(result) else self._store(result)

    async def _run_async(self) -> Any:
        """The store blocks, so an awaited step uses it from a thread."""
        stored = await asyncio.to_thread(self._stored_or_begin)
        return stored["result"] if stored else await self._finish(self._call())

    async def _finish(self, work: Awaitable[Any]) -> Any:
        with self._journal.scopes.within_step(self._key, self._name):
            result = await work
            return await asyncio.shield(asyncio.to_thread(self._store, result, was_awaited=True))

    def _stored_or_begin(self) -> Json | None:
        stored: Json | None = self._journal.get(self._key)
        if not stored:
            self._journal.turn.hold()
        elif stored.get("has_model_text"):
            self._journal.has_model_text = True
        return stored

    def _store(self, result: object, was_awaited: bool = False) -> Any:
        result = json_copy(result, f"The result of the step {self._name!r}")
        entry = {"result": result, "was_awaited": was_awaited}
        entry["has_model_text"] = self._journal.has_model_text
        return self._journal.add(STEP, self._key, entry)["result"]
