"""What an agent says about itself: its card, its health, and how to try it."""

from __future__ import annotations

import json
import shlex
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from flask import Response, request

from .card import CARD_PATHS
from .http import json_reply
from .model import Message, Part, Role
from .params import Operation, SendParams
from .rpc import write_request

if TYPE_CHECKING:
    from .mount import Mount

STARTED = datetime.now(timezone.utc)
CARD_MAX_AGE_SECONDS = 60


def init_app(mount: Mount) -> None:
    for path in CARD_PATHS:
        mount.routes.add("GET", path, card, public=True)
    mount.routes.add("GET", "/health", health, public=True)
    mount.routes.add("GET", "/", introduction, public=True)


def card(mount: Mount) -> Response:
    reply = json_reply(mount.card(mount.url()))
    reply.add_etag()
    return cacheable(reply)


def cacheable(reply: Response) -> Response:
    """For a reply that has its ETag. A caller who holds that version gets a 304."""
    reply.cache_control.max_age = CARD_MAX_AGE_SECONDS
    reply.last_modified = STARTED
    reply.make_conditional(request)
    return reply


def health(*mounts: Mount) -> Response:
    for mount in mounts:
        mount.tasks.check_health()
    return json_reply({"status": "ok"})


def introduction(mount: Mount) -> Response:
    url = mount.url()
    card = mount.card(url)
    lines = [
        f"{card['name']}: {card['description']}",
        f"Its card: {url}{CARD_PATHS[0]}",
        "Try it:",
        curl_command(mount, url),
    ]
    return text_reply("\n\n".join(lines) + "\n")


def text_reply(text: str) -> Response:
    return Response(text, mimetype="text/plain", headers={"X-Content-Type-Options": "nosniff"})


def curl_command(mount: Mount, url: str) -> str:
    """A command that sends the card's first example, in the newest version that it lists."""
    card = mount.card(url)
    interface = card["supportedInterfaces"][0]
    dialect = mount.dialects.known[interface["protocolVersion"]]
    examples = (card["skills"][0].get("examples") if card["skills"] else None) or ["hello"]
    message = Message(message_id="1", role=Role.USER, parts=[Part(text=examples[0])])
    params = dialect.write_params(Operation.SEND, SendParams(message=message))
    method = dialect.method_names[Operation.SEND]
    command = ["curl", interface["url"], "-H", "Content-Type: application/json"]
    for extension in card["capabilities"].get("extensions", []):
        command += (
            ["-H", f"A2A-Extensions: {extension['uri']}"] if extension.get("required") else []
        )
    command += ["-d", json.dumps(write_request(method, params), ensure_ascii=False)]
    credential = ' -H "Authorization: Bearer $TOKEN"' if card.get("securitySchemes") else ""
    return shlex.join(command) + credential
