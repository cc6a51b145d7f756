"""What an agent says about itself: its card, its health, and how to try it."""

import json
import shlex
from datetime import datetime, timezone

from flask import Response, request

from ..core.rpc import json_reply
from ..core.wire import Json
from ..settings import major_minor
from .card import CARD_PATHS
from .jsonrpc import write_request
from .methods import SEND
from .mount import Mount

STARTED = datetime.now(timezone.utc)
CARD_MAX_AGE_SECONDS = 60


def install(mount: Mount) -> None:
    for path in CARD_PATHS:
        mount.routes.add("GET", path, card, public=True)
    mount.routes.add("GET", "/health", health, public=True)
    mount.routes.add("GET", "/ping", ping, public=True)
    mount.routes.add("GET", "/", introduction, public=True)


def card(mount: Mount) -> Response:
    reply = json_reply(mount.write_card(mount.url()))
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
        mount.tasks.node.check_health()
    return json_reply({"status": "ok"})


def ping(*mounts: Mount) -> Response:
    """The same, in the words that Bedrock AgentCore requires."""
    health(*mounts)
    return json_reply({"status": "Healthy"})


def introduction(mount: Mount) -> Response:
    url = mount.url()
    card = mount.write_card(url)
    lines = [
        f"{card['name']}: {card['description']}",
        f"Its card: {url}{CARD_PATHS[0]}",
        "Try it:",
        curl_command(mount, url),
    ]
    return text_reply("\n\n".join(lines) + "\n")


def text_reply(text: str) -> Response:
    return Response(text, mimetype="text/plain", headers={"X-Content-Type-Options": "nosniff"})


def first_example(card: Json) -> str:
    examples = card["skills"][0].get("examples") if card["skills"] else None
    return str(examples[0]) if examples else "hello"


def curl_command(mount: Mount, url: str) -> str:
    """A command that sends the card's first example, to its first interface that we can call."""
    card, served = mount.write_card(url), mount.dialects.served
    dialect = next(iter(served.values()))
    for interface in card.get("supportedInterfaces") or []:
        version = major_minor(str(interface.get("protocolVersion")))
        if interface.get("protocolBinding") == "JSONRPC" and version in served:
            url, dialect = interface.get("url", url), served[version]
            break
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": first_example(card)}]}
    body = write_request(
        dialect.name_of(SEND) or SEND, dialect.write_params(SEND, {"message": message})
    )
    command = ["curl", url, "-H", f"A2A-Version: {dialect.version}"]
    command += ["-H", "Content-Type: application/json"]
    for extension in card["capabilities"].get("extensions", []):
        if extension.get("required"):
            command += ["-H", f"A2A-Extensions: {extension['uri']}"]
    command += ["-d", json.dumps(body, ensure_ascii=False)]
    credential = ' -H "Authorization: Bearer $TOKEN"' if card.get("securitySchemes") else ""
    return shlex.join(command) + credential
