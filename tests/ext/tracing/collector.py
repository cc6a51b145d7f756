"""An OTLP/HTTP receiver on loopback."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.servers import eventually

# Every message, argument, answer and exception in these tests holds this word.
PRIVATE = "marzipan"


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    tracestate: str
    started: int
    ended: int
    is_error: bool
    attributes: dict

    @property
    def error(self):
        assert self.is_error == ("error.type" in self.attributes)
        return self.attributes.get("error.type")


def value_of(wrapped):
    kind = wrapped.WhichOneof("value")
    value = getattr(wrapped, kind)
    return [value_of(each) for each in value.values] if kind == "array_value" else value


def spans_in(body):
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            pairs = [*resource.resource.attributes, *span.attributes]
            yield Span(
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                span.trace_state,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                span.status.code == span.status.STATUS_CODE_ERROR,
                {pair.key: value_of(pair.value) for pair in pairs},
            )


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_BSP_SCHEDULE_DELAY": 20}
        self.bodies, self.spans = [], []
        self.answering = threading.Event()  # Clear it, and the collector hangs.
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()
        assert PRIVATE.encode() not in b"".join(self.bodies)

    def trace(self, caller, count):
        """The spans of a caller's trace in the order of their start, once there are so many."""

        def so_far():
            return [span for span in self.spans if span.trace == caller.trace]

        eventually(lambda: len(so_far()) >= count, 60)
        return sorted(so_far(), key=lambda span: span.started)

    def paths(self, caller, count):
        """For each span, the names from the caller's own span down to it."""
        by_id = {span.id: span for span in self.trace(caller, count)}

        def path(span):
            above = "" if span.parent == caller.span else f"{path(by_id[span.parent])} > "
            return above + span.name

        return sorted(map(path, by_id.values()))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/traces"
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append(body)
        self.server.spans.extend(list(spans_in(body)))
        self.server.answering.wait()
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
