"""The bridge's process. cli/grpc.py starts it, and holds the other ends of its two pipes.

Each worker that has loaded the agents writes a BridgeSetup to standard input, as one line. The
answer on standard output is the port's number, or else a line that says why gRPC cannot be served.
"""

import asyncio
import logging
import signal
import sys
from typing import NoReturn

from ...settings import missing_extra
from . import PORT_DIGITS, BridgeSetup


def give_up(problem: object) -> NoReturn:
    print(problem, flush=True)
    sys.exit(1)


def tell_port(port: int) -> None:
    print(str(port).zfill(PORT_DIGITS), end="", flush=True)


async def main() -> None:
    setups, loop = asyncio.StreamReader(), asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(setups), sys.stdin)
    if not (first := await setups.readline()):
        return
    try:
        from .bridge import Bridge
    except ImportError:
        give_up(missing_extra("grpc", "--grpc-port"))

    bridge = Bridge(BridgeSetup.model_validate_json(first))
    try:
        port = await bridge.start()
    except RuntimeError:
        give_up(f"Cannot listen on {bridge.setup.address} for gRPC.")

    async def answer_workers() -> None:
        """Goes on while the bridge stops, since a worker that is still loading waits for it."""
        tell_port(port)
        async for line in setups:  # After a reload, the agents may be others.
            bridge.setup = BridgeSetup.model_validate_json(line)
            tell_port(port)

    must_stop = asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, must_stop.set)
    answering = asyncio.create_task(answer_workers())
    # The input ends by itself if `serve` is killed, so the bridge is never left behind.
    answering.add_done_callback(lambda _: must_stop.set())
    await must_stop.wait()
    await bridge.stop()
    answering.cancel()
    # grpcio may still be tidying up after a hang-up, and would log a traceback if cut short.
    await asyncio.wait({answering, *asyncio.all_tasks()} - {asyncio.current_task()}, timeout=1)


if __name__ == "__main__":
    logging.basicConfig()  # Without this, grpcio would hide a crash in a call.
    asyncio.run(main())
