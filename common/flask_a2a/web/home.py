"""An agent's base URL: the playground for a browser, and a curl command for anything else."""

import json
import shlex
from pathlib import PurePath

from flask import Blueprint, Response, abort, send_from_directory

from ..protocol import jsonrpc
from ..protocol.dialects import DIALECTS
from ..protocol.fields import Json
from ..protocol.model import Message, Part, Role
from ..protocol.operations import Operation, SendParams
from .context import agent, agent_url
from .pages import FOLDER, page_or_text

routes = Blueprint("home", __name__)
# Stated here, because a browser refuses a module whose type the system's own table gets wrong.
ASSET_TYPES = {".js": "text/javascript", ".css": "text/css"}


@routes.get("/")
def page() -> Response:
    url = agent_url()
    card = agent.card(url)
    lines = [
        f"{card['name']}: {card['description']}",
        f"Its card: {url}/.well-known/agent-card.json",
        "Try it:",
        curl_command(card),
    ]
    return page_or_text(
        "agent.html" if agent.settings.playground else None,
        "\n\n".join(lines) + "\n",
        title=card["name"],
        settings=agent.settings,
        has_index=bool(agent.mount),
    )


@routes.get("/playground/<name>")
def asset(name: str) -> Response:
    media_type = ASSET_TYPES.get(PurePath(name).suffix)
    if not (media_type and agent.settings.playground):
        abort(404)
    return send_from_directory(FOLDER, name, mimetype=media_type)


def curl_command(card: Json) -> str:
    """A command that sends the card's first example, in the newest version that it lists."""
    interface = card["supportedInterfaces"][0]
    dialect = DIALECTS[interface["protocolVersion"]]
    examples = (card["skills"][0].get("examples") if card["skills"] else None) or ["hello"]
    message = Message(message_id="1", role=Role.USER, parts=[Part(text=examples[0])])
    params = dialect.write_params(Operation.SEND, SendParams(message=message))
    method = next(
        name for name, operation in dialect.methods.items() if operation is Operation.SEND
    )
    command = ["curl", interface["url"], "-H", "Content-Type: application/json"]
    for extension in card["capabilities"].get("extensions", []):
        command += (
            ["-H", f"A2A-Extensions: {extension['uri']}"] if extension.get("required") else []
        )
    command += ["-d", json.dumps(jsonrpc.call(method, params), ensure_ascii=False)]
    credential = ' -H "Authorization: Bearer $TOKEN"' if card.get("securitySchemes") else ""
    return shlex.join(command) + credential
