"""Whether OpenTelemetry's own settings ask for traces. This imports no OpenTelemetry module."""

import logging
import sys
from collections.abc import Mapping
from functools import cache

from ...settings import missing_extra

log = logging.getLogger(__name__)

SWITCHES = (
    "OTEL_TRACES_EXPORTER",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
)


def is_wanted(environment: Mapping[str, str]) -> bool:
    def setting(name: str) -> str:
        return environment.get(name, "").strip().lower()

    if setting("OTEL_SDK_DISABLED") == "true" or setting("OTEL_TRACES_EXPORTER") == "none":
        return False
    return any(map(setting, SWITCHES)) or host_has_provider()


def host_has_provider() -> bool:
    """Whether the app, or `opentelemetry-instrument`, has set OpenTelemetry up."""
    if not (trace := sys.modules.get("opentelemetry.trace")):
        return False
    stand_ins = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    return not isinstance(trace.get_tracer_provider(), stand_ins)


def warn_of(error: Exception) -> None:
    """Platforms set OTEL_* for every program that they run, so no fault here stops the agent."""
    is_missing = isinstance(error, ImportError)
    _warn_once(str(missing_extra("otel", "OTEL_* asks for that, but it") if is_missing else error))


@cache
def _warn_once(cause: str) -> None:
    log.warning("No traces are exported. %s", cause)
