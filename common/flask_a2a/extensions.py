"""The list of everything that is plugged into the core.

An extension is a module with a function `init_app(mount)`. To do without one, delete its line
here, and its file if you like.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from .errors import SettingError

if TYPE_CHECKING:
    from .mount import Mount

# Each module, and the settings that turn it on. One with no setting is always on.
EXTENSIONS: dict[str, list[str]] = {
    ".ext.auth": ["tokens", "jwks_url", "auth_callback"],
    ".ext.cors": ["cors_origins"],
    ".ext.webhooks": ["push_hosts"],
    ".ext.postgres": ["on_postgresql"],
    ".ext.celery": ["broker_url"],
    ".ext.playground": ["playground"],
    ".ext.rest": [],
    ".ext.idempotency": [],
    ".ext.metrics": [],
    ".ext.delegation": [],
    ".ext.tracing": [],  # It reads OpenTelemetry's own settings.
    ".ext.ping": [],
    ".ext.gunicorn": [],
    ".compat.v0_3": [],
    ".compat.v0_3_rest": [],  # Builds on v0_3.
    ".compat.v0_1": [],
    ".compat.python_a2a": [],  # Builds on v0_1.
    ".compat.agentle": [],  # Builds on v0_1.
    ".compat.pmoves": [],
    ".compat.adk": [],
    ".ext.signing": ["signing_key"],  # After v0_3 and v0_1, whose extended card it signs.
}

# The core does nothing with these by itself. To ignore one could leave an agent unguarded.
NEED_AN_EXTENSION = {
    "tokens": "A2A_TOKENS",
    "jwks_url": "A2A_JWKS_URL",
    "auth_callback": "A2A_AUTH_CALLBACK",
    "cors_origins": "A2A_CORS_ORIGINS",
    "push_hosts": "A2A_PUSH_HOSTS",
    "on_postgresql": "A2A_DATABASE_URL",
    "broker_url": "A2A_BROKER_URL",
    "signing_key": "A2A_SIGNING_KEY",
}


def plug_in(mount: Mount) -> None:
    settings = mount.settings
    for module, switches in EXTENSIONS.items():
        if not switches or any(getattr(settings, switch) for switch in switches):
            importlib.import_module(module, __package__).init_app(mount)

    handled = {switch for switches in EXTENSIONS.values() for switch in switches}
    for setting, name in NEED_AN_EXTENSION.items():
        if getattr(settings, setting) and setting not in handled:
            raise SettingError(f"{name} needs an extension that extensions.py does not list.")
    if "versions" in settings.model_fields_set and {*settings.versions} - {*mount.dialects.served}:
        raise SettingError("A2A_VERSIONS needs an extension that extensions.py does not list.")
