"""GET /ping, which is /health in the words that Bedrock AgentCore requires."""

from flask import Response

from ..http import json_reply
from ..mount import Mount


def init_app(mount: Mount) -> None:
    mount.routes.add("GET", "/ping", ping, public=True)


def ping(*mounts: Mount) -> Response:
    for mount in mounts:
        mount.tasks.check_health()
    return json_reply({"status": "Healthy"})
