"""What an author can say on the agent card, beyond the core's name, description and version."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.agent import CARD_PATH
from ..core.wire import Json, WireObject

CARD_PATHS = (CARD_PATH, "/.well-known/agent.json")
SKILL_SCHEMAS = "urn:flask-a2a:skill-schemas:1"
IDEMPOTENCY = "urn:flask-a2a:idempotency-key:1"
MODE_FIELDS = {"defaultInputModes": "inputModes", "defaultOutputModes": "outputModes"}


class Provider(WireObject):
    organization: str
    url: str


class Profile(WireObject):
    name: str
    description: str
    version: str
    default_input_modes: Sequence[str]
    default_output_modes: Sequence[str]
    provider: Provider | None = None
    documentation_url: str | None = None
    icon_url: str | None = None


class ProtocolExtension(WireObject):
    """An addition to A2A itself, which a card lists and a caller may ask for."""

    uri: str
    description: str | None = None
    required: bool = False
    params: Json | None = None


@dataclass
class Description:
    profile: Json
    extensions: list[ProtocolExtension]
    card_fields: Json  # They are written over the finished card.


def widen_default_modes(card: Json) -> None:
    """Adds the skills' modes to the card's defaults, since some clients read only those."""
    for default, own in MODE_FIELDS.items():
        usual = card[default]
        of_skills = [mode for skill in card["skills"] for mode in skill.get(own, [])]
        if added := [mode for mode in dict.fromkeys(of_skills) if mode not in usual]:
            card[default] = [*usual, *added]
            for skill in card["skills"]:  # One that names no modes would inherit the added ones.
                skill[own] = skill.get(own) or list(usual)
