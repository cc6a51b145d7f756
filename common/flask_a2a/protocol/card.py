"""The agent card: one document that clients of every version can read.

Each version ignores the fields that it does not know, so the older spellings sit beside 1.0's.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from .fields import Json, Model

CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
DEFAULT_MODES = ("text/plain", "application/json")
OLDER_FIELDS = (
    "url",
    "protocolVersion",
    "preferredTransport",
    "supportsAuthenticatedExtendedCard",
    "security",
    "authentication",
)

# For each kind of credential: its 1.0 spelling, and its older one.
SECURITY_SCHEMES: dict[str, tuple[Json, Json]] = {
    "bearer": (
        {"httpAuthSecurityScheme": {"scheme": "bearer"}},
        {"type": "http", "scheme": "bearer"},
    ),
    "apiKey": (
        {"apiKeySecurityScheme": {"location": "header", "name": "X-API-Key"}},
        {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    ),
    "jwt": (
        {"httpAuthSecurityScheme": {"scheme": "bearer", "bearerFormat": "JWT"}},
        {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
    ),
}


class Provider(Model):
    organization: str
    url: str


class Extension(Model):
    uri: str
    description: str | None = None
    required: bool = False
    params: Json | None = None


class SkillCard(Model):
    id: str
    name: str
    description: str
    tags: Sequence[str]
    examples: Sequence[str] | None = None
    input_modes: Sequence[str] | None = None
    output_modes: Sequence[str] | None = None


class Profile(Model):
    """What an author says about an agent."""

    name: str
    description: str
    version: str
    default_input_modes: Sequence[str]
    default_output_modes: Sequence[str]
    provider: Provider | None = None
    documentation_url: str | None = None
    icon_url: str | None = None


@dataclass
class Offer:
    """What a running agent can do, which follows from its code and its settings."""

    url: str
    versions: Collection[str]
    skills: list[SkillCard]
    push: bool
    extended_card: bool
    extensions: list[Extension] = field(default_factory=list)
    schemes: list[str] = field(default_factory=list)


def build_card(profile: Profile, offer: Offer) -> Json:
    interfaces = [("JSONRPC", "1.0"), ("HTTP+JSON", "1.0"), ("JSONRPC", "0.3")]
    served = [pair for pair in interfaces if pair[1] in offer.versions] or [("JSONRPC", "0.1")]
    card = profile.to_wire()
    card["supportedInterfaces"] = [
        {"url": offer.url, "protocolBinding": binding, "protocolVersion": version}
        for binding, version in served
    ]
    card["capabilities"] = {
        "streaming": True,
        "pushNotifications": offer.push,
        "extendedAgentCard": offer.extended_card,
    }
    if offer.extensions:
        card["capabilities"]["extensions"] = [each.to_wire() for each in offer.extensions]
    if offer.schemes:
        card["securitySchemes"] = {name: SECURITY_SCHEMES[name][0] for name in offer.schemes}
        card["securityRequirements"] = [{"schemes": {name: {}}} for name in offer.schemes]
    card["skills"] = [skill.to_wire() for skill in offer.skills]
    if set(offer.versions) != {"1.0"}:
        _add_older_fields(card, offer)
    return card


def without_older_fields(card: Json) -> Json:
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


def _add_older_fields(card: Json, offer: Offer) -> None:
    card["url"] = offer.url
    card["protocolVersion"] = "0.3.0" if "0.3" in offer.versions else "0.1.0"
    card["preferredTransport"] = "JSONRPC"
    card["supportsAuthenticatedExtendedCard"] = offer.extended_card and bool(offer.schemes)
    card["capabilities"]["stateTransitionHistory"] = False
    if offer.schemes:
        for name in offer.schemes:
            current, older = SECURITY_SCHEMES[name]
            card["securitySchemes"][name] = current | older
        card["security"] = [{name: []} for name in offer.schemes]
        kinds = ("bearer" if name == "jwt" else name for name in offer.schemes)
        card["authentication"] = {"schemes": list(dict.fromkeys(kinds))}
