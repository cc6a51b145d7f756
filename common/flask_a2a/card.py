"""The agent card, as A2A 1.0 has it. It follows from the agent's code and its settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from .wire import Json, WireObject

if TYPE_CHECKING:
    from .mount import Mount

CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
SKILL_SCHEMAS = "urn:flask-a2a:skill-schemas:1"
IDEMPOTENCY = "urn:flask-a2a:idempotency-key:1"
DEFAULT_MODES = ("text/plain", "application/json")


class Provider(WireObject):
    organization: str
    url: str


class ProtocolExtension(WireObject):
    """An addition to A2A itself, which a card lists and a caller may ask for."""

    uri: str
    description: str | None = None
    required: bool = False
    params: Json | None = None


class SkillCard(WireObject):
    id: str
    name: str
    description: str
    tags: Sequence[str]
    examples: Sequence[str] | None = None
    input_modes: Sequence[str] | None = None
    output_modes: Sequence[str] | None = None


class Profile(WireObject):
    """What an author says about an agent."""

    name: str
    description: str
    version: str
    default_input_modes: Sequence[str]
    default_output_modes: Sequence[str]
    provider: Provider | None = None
    documentation_url: str | None = None
    icon_url: str | None = None


class CardWriter(Protocol):
    def __call__(self, url: str, extended: bool = False) -> Json: ...


def build_card(mount: Mount, url: str, extended: bool = False) -> Json:
    a2a, skills = mount.a2a, mount.a2a.skills.values()
    card = a2a.profile.to_wire()
    card["supportedInterfaces"] = [
        {"url": url, "protocolBinding": binding, "protocolVersion": version}
        for binding, version in mount.interfaces
        if version in mount.dialects.served
    ]
    card["capabilities"] = {
        "streaming": True,
        "pushNotifications": bool(mount.settings.push_hosts),
        "extendedAgentCard": any(skill.extended for skill in skills),
    }
    listed = [skill for skill in skills if extended or not skill.extended]
    extensions = list(a2a.protocol_extensions)
    if schemas := {skill.card.id: skill.schemas for skill in listed if skill.schemas}:
        about = "The JSON Schemas of each skill's fields and of its data."
        extensions.append(ProtocolExtension(uri=SKILL_SCHEMAS, description=about, params=schemas))
    if extensions:
        card["capabilities"]["extensions"] = [each.to_wire() for each in extensions]
    if schemes := mount.guard.security_schemes:
        card["securitySchemes"] = dict(schemes)
        card["securityRequirements"] = [{"schemes": {name: {}}} for name in schemes]
    card["skills"] = [skill.card.to_wire() for skill in listed]
    for edit in mount.card_edits:
        edit(card, url)
    return card | a2a.card_fields
