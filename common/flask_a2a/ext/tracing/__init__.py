"""Tracing with OpenTelemetry. `spans.py` says what is traced, and `provider.py` where it goes."""

import os

from ...settings import load_env_file, read_env_file
from ...web.mount import Mount
from .switches import is_wanted, warn_of


def install(mount: Mount) -> None:
    try:
        if is_wanted(read_env_file("OTEL_") | dict(os.environ)):
            load_env_file("OTEL_")  # OpenTelemetry reads the environment alone.
            from .spans import trace_agent

            trace_agent(mount)
    except Exception as error:
        warn_of(error)
