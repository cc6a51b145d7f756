"""Makes the card one that clients before 1.0 can read too.

Each version ignores the fields that it does not know, so the older spellings sit beside 1.0's.
"""

from functools import partial
from typing import Any

from ..core.agent import Handler
from ..core.errors import Fault, ProtocolError
from ..core.wire import Json
from ..durable.tasks import UsersCall
from ..web.methods import EXTENDED_CARD
from ..web.mount import Mount

OLDER_FIELDS = (
    "url",
    "protocolVersion",
    "preferredTransport",
    "additionalInterfaces",
    "supportsAuthenticatedExtendedCard",
    "security",
    "authentication",
)


def add_older_fields(mount: Mount, protocol_version: str) -> None:
    mount.card_edits.append(partial(_edit, protocol_version))
    mount.wrap([EXTENDED_CARD], partial(_extended_card, mount))


def _edit(protocol_version: str, card: Json, url: str) -> None:
    schemes = card.get("securitySchemes", {})
    is_extended = card["capabilities"]["extendedAgentCard"]
    card["url"] = url
    card["protocolVersion"] = protocol_version
    card["preferredTransport"] = "JSONRPC"
    card["supportsAuthenticatedExtendedCard"] = is_extended and bool(schemes)
    card["capabilities"]["stateTransitionHistory"] = False
    if schemes:
        card["securitySchemes"] = {name: each | _older(each) for name, each in schemes.items()}
        card["security"] = [{name: []} for name in schemes]
        kinds = ("bearer" if name == "jwt" else name for name in schemes)
        card["authentication"] = {"schemes": list(dict.fromkeys(kinds))}


def _older(scheme: Json) -> Json:
    match scheme:
        case {"httpAuthSecurityScheme": http}:
            return {"type": "http", **http}
        case {"apiKeySecurityScheme": key}:
            return {"type": "apiKey", "in": key["location"], "name": key["name"]}
    return {}


def _extended_card(mount: Mount, proceed: Handler, call: UsersCall) -> Any:
    if call.version == "1.0":
        return _without_older_fields(proceed(call))
    card = mount.write_card(mount.url(), extended=True)
    if card.get("supportsAuthenticatedExtendedCard"):
        return card
    problem = "This agent has no card for authenticated callers. Read its public card."
    raise ProtocolError(Fault.EXTENDED_AGENT_CARD_NOT_CONFIGURED, problem)


def _without_older_fields(card: Json) -> Json:
    """The card for a caller who is known to speak 1.0."""
    kept = {name: value for name, value in card.items() if name not in OLDER_FIELDS}
    kept["capabilities"] = dict(card["capabilities"])
    kept["capabilities"].pop("stateTransitionHistory", None)
    if schemes := card.get("securitySchemes"):
        kept["securitySchemes"] = {
            name: {key: value for key, value in scheme.items() if key.endswith("SecurityScheme")}
            for name, scheme in schemes.items()
        }
    return kept
