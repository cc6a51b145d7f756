"""Work that goes on beside the caller's."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def start_thread(job: Callable[[], Result]) -> Future[Result]:
    """The thread goes on with the caller's trace, and does not keep the process alive."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    in_context = contextvars.copy_context().run
    threading.Thread(target=in_context, args=[run], name="a2a-call", daemon=True).start()
    return outcome
