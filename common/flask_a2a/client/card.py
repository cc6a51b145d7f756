"""Finds an agent's card, and reads one of any version."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

from ..protocol.card import CARD_PATHS
from ..protocol.dialects import DIALECTS, major_minor
from ..protocol.fields import Json
from .errors import RemoteError
from .http import Deadline, Http
from .interface import JSONRPC, REST, Interface


@dataclass
class Skill:
    id: str
    description: str
    examples: list[str]


def locate(address: str) -> tuple[str, list[str]]:
    """The base URL for an address as people type it, and the URLs where its card may be."""
    url = address.strip().partition("#")[0]
    url = url if "://" in url else f"http://{url}"
    path, mark, query = url.partition("?")
    path = path.rstrip("/")
    if path.endswith(".json"):
        return path.rpartition("/")[0].removesuffix("/.well-known"), [path + mark + query]
    return path, [path + each + mark + query for each in CARD_PATHS]


def fetch(http: Http, urls: list[str], deadline: Deadline) -> Json:
    """The card at the first of these URLs that has one."""
    problems = []
    for url in urls:
        try:
            with http.open("GET", url, deadline, headers={"Accept": "application/json"}) as reply:
                card = next(reply.results(), None)
        except RemoteError as error:
            problems.append(str(error))
            continue
        if isinstance(card, dict) and "name" in card:
            return card
        problems.append(f'The JSON at {url} has no "name".')
    raise RemoteError(f"Found no agent card. {problems[0]}")


def skills(card: Json) -> list[Skill]:
    return [
        Skill(
            id=str(skill.get("id") or skill.get("name")),
            description=str(skill.get("description") or ""),
            examples=items_of(str, skill.get("examples")),
        )
        for skill in items_of(dict, card.get("skills"))
    ]


def has_capability(card: Json, name: str) -> bool:
    capabilities = card.get("capabilities")
    return isinstance(capabilities, dict) and bool(capabilities.get(name))


def api_key_header(card: Json) -> str | None:
    schemes = card.get("securitySchemes")
    for scheme in schemes.values() if isinstance(schemes, dict) else ():
        match scheme:
            case {"apiKeySecurityScheme": {"location": "header", "name": str(name)}}:
                return name
            case {"type": "apiKey", "in": "header", "name": str(name)}:
                return name
    return None


def claimed(card: Json, base: str) -> list[Interface]:
    """The interfaces that the card lists and this client speaks, in the card's order."""
    version = card.get("protocolVersion")
    listed = [
        (each.get("url"), each.get("protocolBinding"), each.get("protocolVersion") or "1.0", each)
        for each in items_of(dict, card.get("supportedInterfaces"))
    ]
    if version and (card.get("url") or not listed):
        listed.append((card.get("url"), card.get("preferredTransport"), version, card))
        others = items_of(dict, card.get("additionalInterfaces"))
        listed += [(each.get("url"), each.get("transport"), version, each) for each in others]
    found = []
    for url, binding, version, entry in listed:
        dialect = DIALECTS.get(major_minor(str(version)))
        binding = str(binding or JSONRPC).upper()
        if dialect and (binding == JSONRPC or (binding, dialect.version) == (REST, "1.0")):
            tenant = entry["tenant"] if isinstance(entry.get("tenant"), str) else None
            found.append(Interface(absolute(url, base), dialect, binding, tenant))
    return list(dict.fromkeys(found))


def interfaces(card: Json, base: str, version: str | None = None) -> Iterator[Interface]:
    """The ways to call the agent, best first. A `version` is tried even if the card omits it."""
    listed = claimed(card, base)
    url = next((each.url for each in listed if each.binding == JSONRPC), None)
    url = url or absolute(card.get("url"), base)
    if version:
        listed = [each for each in listed if each.dialect.version == version]
        listed = listed or [Interface(url, DIALECTS[version])]
    elif has_capability(card, "google_a2a_compatible"):
        # python-a2a's card claims 0.3, which it does not speak.
        listed = [Interface.of_python_a2a(url), *listed]
    elif not card.get("protocolVersion") and not card.get("supportedInterfaces"):
        listed = [Interface(url, DIALECTS["0.3"]), Interface(url, DIALECTS["0.1"])]
    for interface in listed:
        yield from interface.alternatives()


def absolute(url: Any, base: str) -> str:
    if not url or not isinstance(url, str):
        return base
    with suppress(ValueError):  # A call to it will say what is wrong with it.
        return url if "://" in url else urljoin(f"{base}/", url)
    return url


def items_of(kind: type, values: Any) -> list[Any]:
    """The items of one kind, from a field that ought to be a list of them."""
    return [each for each in values if isinstance(each, kind)] if isinstance(values, list) else []
