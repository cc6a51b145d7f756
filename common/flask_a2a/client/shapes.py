"""What each version requires of a card and of a reply. Each fault says how to mend it."""

from collections.abc import Iterator
from typing import Any

from ..core.errors import quoted
from ..core.wire import Json
from .lenient import items_of

CARD = "name version capabilities skills"
SINCE_0_2 = f"{CARD} description defaultInputModes defaultOutputModes"
REQUIRED_IN_0_2 = {
    "card": f"{SINCE_0_2} url",
    "skill": "id name description tags",
    "task": "kind id contextId status",
    "message": "kind messageId role parts",
    "artifact": "artifactId parts",
    "part": "kind",
}
REQUIRED = {
    "1.0": {
        "card": f"{SINCE_0_2} supportedInterfaces",
        "skill": "id name description tags",
        "task": "id status",
        "message": "messageId role parts",
        "artifact": "artifactId parts",
    },
    "0.3": REQUIRED_IN_0_2 | {"card": f"{SINCE_0_2} url protocolVersion"},
    "0.3 over HTTP+JSON": {
        "task": "id contextId status",
        "message": "messageId role content",
        "artifact": "artifactId parts",
    },
    "0.2": REQUIRED_IN_0_2,
    "0.1": {"card": f"{CARD} url", "skill": "id name", "task": "id status", "part": "type"},
}
LISTS = ("skills", "tags", "examples", "defaultInputModes", "defaultOutputModes")


def card_faults(card: Json, version: str) -> Iterator[str]:
    yield from _missing("card", card, version)
    if not isinstance(card.get("capabilities", {}), dict):
        yield 'The card\'s "capabilities" must be an object, such as {"streaming": false}.'
    if version == "1.0" and card.get("skills") == []:
        yield "The card has no skills. List at least one."
    skills = items_of(dict, card.get("skills"))
    for skill in skills:
        yield from _missing("skill", skill, version)
    for holder in [card, *skills]:
        wrong = (name for name in LISTS if not isinstance(holder.get(name) or [], list))
        yield from (f'"{name}" in the card must be a list.' for name in wrong)


def reply_faults(result: Json, version: str, is_0_3_rest: bool = False) -> Iterator[str]:
    """For the result of a send, which the client's lenient reader has already accepted."""
    if is_0_3_rest:
        version = "0.3 over HTTP+JSON"
    if (version == "1.0" or is_0_3_rest) and not result.keys() & {"task", "message"}:
        yield 'The reply must be wrapped, as {"task": {…}} or {"message": {…}}.'
    body = result.get("task") or result.get("message") or result
    if "parts" in body and version == "0.1":
        yield "The reply is a bare message. A2A 0.1 must answer with a task."
    is_message = "parts" in body or (is_0_3_rest and "content" in body)
    yield from _missing("message" if is_message else "task", body, version)
    artifacts = items_of(dict, body.get("artifacts"))
    for artifact in artifacts:
        yield from _missing("artifact", artifact, version)
    for holder in [body, *artifacts]:
        for part in items_of(dict, holder.get("parts")):
            yield from _missing("part", part, version)
    match body:
        case {"status": {"timestamp": str(time)}} if version == "1.0" and not time.endswith("Z"):
            yield f'The timestamp {quoted(time)} lacks the zone "Z". Write UTC, ending in Z.'


def _missing(kind: str, value: dict[str, Any], version: str) -> Iterator[str]:
    required = REQUIRED[version].get(kind, "").split()
    if absent := [f'"{name}"' for name in required if value.get(name) is None]:
        yield f"The {kind} lacks {', '.join(absent)}, which A2A {version} requires."
