"""Where spans go: to the host app's provider, or else to one that is built from OTEL_*.

Ours is never made the global one. Other libraries would then export through it, and some of them
put prompts and the text of errors in their spans.
"""

import atexit
import os
import queue
import threading
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import trace

from ...core.errors import quoted
from ...settings import SettingError
from .switches import host_has_provider, warn_of

FLUSH_SECONDS = 3


@cache
def destination() -> "Destination":
    """Made on first use, because its threads do not survive a server's fork."""
    if host_has_provider():
        return Destination(trace.get_tracer_provider())
    try:
        own = Destination(_provider_from_settings())
    except Exception as error:
        warn_of(error)
        return Destination(trace.NoOpTracerProvider())
    atexit.register(own.flush)
    return own


class Destination:
    def __init__(self, provider: trace.TracerProvider) -> None:
        self.tracer = provider.get_tracer("flask_a2a")
        self._force_flush = getattr(provider, "force_flush", lambda: None)
        self._requests: queue.SimpleQueue[threading.Event] = queue.SimpleQueue()
        self._overdue: threading.Event | None = None
        # force_flush ignores its time limit, and an exiting Python may refuse to start a thread.
        threading.Thread(target=self._flush_on_request, name="a2a-tracing", daemon=True).start()

    def flush(self) -> None:
        """Exports the spans that have ended. A collector that is down costs one short wait."""
        if self._overdue and not self._overdue.is_set():
            return
        self._requests.put(done := threading.Event())
        if not done.wait(FLUSH_SECONDS):
            self._overdue = done

    def _flush_on_request(self) -> None:
        while True:
            done = self._requests.get()
            self._force_flush()
            done.set()


def _provider_from_settings() -> trace.TracerProvider:
    """The SDK reads the other settings itself: the address, headers, sampler and service name."""
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    names = (_setting("OTEL_TRACES_EXPORTER") or "otlp").split(",")
    exporters = [_exporter(name.strip()) for name in names]
    provider = TracerProvider(shutdown_on_exit=False)  # That would wait for up to 30 seconds.
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def _exporter(name: str) -> Any:
    if name == "otlp":
        protocol = _setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
        name = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    for installed in entry_points(group="opentelemetry_traces_exporter", name=name):
        return installed.load()()
    raise SettingError(
        f"The exporter {quoted(name)} is not installed. The otel extra has console, and otlp "
        "with OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf."
    )


def _setting(*names: str) -> str:
    """The first of these that is set."""
    values = (os.environ.get(name, "").strip().lower() for name in names)
    return next(filter(None, values), "")
