"""Tracing with OpenTelemetry, when its own settings ask for it.

This file decides whether tracing is on, and imports no OpenTelemetry module. `spans.py` says what
is traced, and `provider.py` where it goes.
"""

import io
import logging
import os
import sys
from functools import cache

from dotenv import dotenv_values

from ... import envfile
from ...mount import Mount
from ...settings import missing_extra

log = logging.getLogger(__name__)

SWITCHES = (
    "OTEL_TRACES_EXPORTER",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
)


def init_app(mount: Mount) -> None:
    from_file = _settings_in_env_file()
    if not _is_wanted(from_file | dict(os.environ)):
        return
    for name, value in from_file.items():
        os.environ.setdefault(name, value)  # OpenTelemetry reads the environment alone.
    try:
        from .spans import trace_agent
    except Exception as error:
        warn_of(error)
    else:
        trace_agent(mount)


def _settings_in_env_file() -> dict[str, str]:
    """The file may be a host app's, so nothing else in it is read or judged."""
    text = envfile.PATH.read_text("utf-8-sig", "replace") if envfile.PATH.is_file() else ""
    values = dotenv_values(stream=io.StringIO(text)) if "OTEL_" in text else {}
    return {name: value for name, value in values.items() if value and name.startswith("OTEL_")}


def _is_wanted(environment: dict[str, str]) -> bool:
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
