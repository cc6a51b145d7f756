"""Has a stopping worker let go of the port at once, and serve whoever has already connected.

Left alone, a worker keeps the port open through the grace, and accepts nobody. Each process closes
only its own copy of the listening socket. The master closes its copy when the whole server stops,
and keeps it when workers are replaced, so only in the first case are connections refused.
"""

import errno
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

# For a connection whose handshake is under way.
HANDSHAKE_SECONDS = 0.05
# For a request that is on its way over an idle connection. gunicorn's threaded worker has the same.
LINGER_SECONDS = 2
BACKLOG = 2048

Stop = Callable[[], None]


def prepare(worker: Any, their_handler: Any) -> Stop:
    """Gives what stops this worker. It returns at once, so a signal may call it."""
    kinds = {kind.__name__ for kind in type(worker).__mro__}
    their_stop = partial(their_handler, signal.SIGTERM, None)
    if "ThreadWorker" in kinds:
        return _prepare_threads(worker, their_stop)
    if "GeventWorker" in kinds and not worker.server_class:
        return _prepare_gevent(worker, their_stop)
    if "SyncWorker" in kinds:
        return _prepare_sync(worker, their_stop)
    return their_stop


def _prepare_threads(worker: Any, their_stop: Stop) -> Stop:
    from gunicorn.workers.gthread import TConn

    set_accept_enabled = worker.set_accept_enabled

    def close_when_stopping(enabled: bool) -> None:
        """The worker calls this as it leaves its main loop."""
        set_accept_enabled(enabled and worker.alive)
        if worker.alive:
            return
        time.sleep(HANDSHAKE_SECONDS)
        while worker.sockets:
            listener = worker.sockets.pop()
            name, accepted = listener.getsockname(), _accept_all(listener)
            listener.close()
            for client, address in accepted:
                worker.nr_conns += 1
                worker.enqueue_req(TConn(worker.cfg, client, address, name))
        for silent in worker.pending_conns:  # A browser opens connections that it may never use.
            silent.timeout = min(silent.timeout, time.monotonic() + LINGER_SECONDS)

    worker.set_accept_enabled = close_when_stopping
    return their_stop


def _prepare_gevent(worker: Any, their_stop: Stop) -> Stop:
    import gevent
    from gunicorn.workers import ggevent

    servers: list[Any] = []
    idle: dict[Any, Any] = {}  # Each greenlet that waits for a request, and its time limit.
    make_server, handle = ggevent.StreamServer, worker.handle
    closed = {listener: ClosedListener(listener, worker) for listener in worker.sockets}

    def make_and_keep_server(*arguments: Any, **options: Any) -> Any:
        servers.append(make_server(*arguments, **options))
        return servers[-1]

    @contextmanager
    def waiting_for_a_request() -> Iterator[None]:
        with gevent.Timeout(worker.cfg.keepalive if worker.alive else LINGER_SECONDS, False) as end:
            idle[gevent.getcurrent()] = end
            try:
                yield
            finally:
                del idle[gevent.getcurrent()]

    def hang_up_if_idle(greenlet: Any, end: Any) -> None:
        if idle.get(greenlet) is end:
            greenlet.throw(end)

    def stop() -> None:
        gevent.sleep(HANDSHAKE_SECONDS)
        for server, listener in zip(servers, worker.sockets, strict=False):
            if server.closed:  # The worker was already stopping for a reason of its own.
                continue
            accepted = _accept_all(listener)
            server.close()
            for client, address in accepted:
                server.pool.spawn(worker.handle, listener, client, address)
        their_stop()
        waiting = idle.copy()
        gevent.sleep(LINGER_SECONDS)
        for greenlet, end in waiting.items():
            gevent.get_hub().loop.run_callback(hang_up_if_idle, greenlet, end)

    ggevent.StreamServer = make_and_keep_server
    # A connection's greenlet asks the listener for its name, perhaps after it has been closed.
    worker.handle = lambda listener, *connection: handle(closed[listener], *connection)
    worker.timeout_ctx = waiting_for_a_request
    return partial(gevent.get_hub().loop.run_callback_threadsafe, gevent.spawn, stop)


def _prepare_sync(worker: Any, their_stop: Stop) -> Stop:
    """This worker's one thread may be busy with a request, so the signal's handler accepts."""
    run = worker.run
    accepted: list[Any] = []

    def stop() -> None:
        their_stop()
        for listener in worker.sockets:
            accepted.extend((listener, *each) for each in _accept_all(listener))
            real, listener.sock = listener.sock, ClosedListener(listener, worker)
            real.close()

    def run_and_serve_the_rest() -> None:
        run()
        for listener, client, address in accepted:
            client.setblocking(True)
            worker.handle(listener, client, address)

    worker.run = run_and_serve_the_rest
    return stop


class ClosedListener:
    """Stands in for a socket that gunicorn may be just about to use."""

    def __init__(self, listener: Any, worker: Any) -> None:
        self._name = listener.getsockname()
        self._descriptor: int = worker.PIPE[0]  # Any that is open will do.

    def getsockname(self) -> Any:
        return self._name

    def fileno(self) -> int:
        return self._descriptor

    def accept(self) -> NoReturn:
        raise BlockingIOError(errno.EAGAIN, "The worker is stopping.")

    def close(self) -> None:
        pass


def _accept_all(listener: Any) -> list[Any]:
    """Closing a listener resets the connections that wait in its backlog."""
    listener.setblocking(False)
    accepted = []
    for _ in range(BACKLOG):
        try:
            accepted.append(listener.accept())
        except ConnectionAbortedError:
            continue
        except OSError:  # Nobody is left, or no more files can be opened.
            break
    return accepted
