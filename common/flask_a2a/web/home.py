"""The page at an agent's base URL."""

import json
import shlex

from flask import Blueprint, Response

from ..protocol import jsonrpc
from ..protocol.dialects import DIALECTS
from ..protocol.fields import Json
from ..protocol.model import Message, Part, Role
from ..protocol.operations import Operation, SendParams
from .context import agent, agent_url

routes = Blueprint("home", __name__)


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
    return Response("\n\n".join(lines) + "\n", mimetype="text/plain")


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
