"""What an agent says about itself: its card, its health and its metrics."""

from datetime import datetime, timezone

from flask import Blueprint, Response, request

from ..protocol.card import CARD_PATHS
from .bodies import json_reply
from .context import agent, agent_url

routes = Blueprint("about", __name__)
STARTED = datetime.now(timezone.utc)
CARD_MAX_AGE_SECONDS = 60


@routes.get(CARD_PATHS[0])
@routes.get(CARD_PATHS[1])
@routes.get(f"/a2a{CARD_PATHS[1]}")  # python-a2a looks under the URL that it posts to.
def card() -> Response:
    reply = json_reply(agent.card(agent_url()))
    reply.cache_control.max_age = CARD_MAX_AGE_SECONDS
    reply.last_modified = STARTED
    reply.add_etag()
    reply.make_conditional(request)
    return reply


@routes.get("/health")
@routes.get("/a2a/health")
def health() -> Response:
    agent.service.store.check_writable()
    return json_reply({"status": "ok"})


@routes.get("/metrics")
def metrics() -> Response:
    # Imported on first use, to keep start-up quick.
    from prometheus_client import generate_latest

    from ..tasks.metrics import TaskMetrics

    text = generate_latest(TaskMetrics(agent.service.store))
    return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")
