"""Finds an agent's card, and reads one of any version."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urljoin

from ..compat.older import fields
from ..core.errors import Fault
from ..core.model import Message
from ..core.wire import Json
from ..settings import major_minor
from ..web.card import CARD_PATHS, IDEMPOTENCY, SKILL_SCHEMAS
from .deadline import Deadline
from .errors import CallError, RemoteError, Unauthorized
from .http import Http
from .interface import DIALECTS, JSONRPC, REST, Interface
from .lenient import items_of
from .retrying import retry

OTHER_VERSION = {"1.0": "0.3", "0.3": "1.0"}


@dataclass
class RemoteSkill:
    id: str
    description: str
    examples: list[str]
    input_schema: Json | None = None
    output_schema: Json | None = None


def locate(address: str) -> tuple[str, list[str]]:
    """The base URL for an address as people type it, and the URLs where its card may be."""
    url = address.strip().partition("#")[0]
    url = url if "://" in url else f"http://{url}"
    path, mark, query = url.partition("?")
    path = path.rstrip("/")
    if path.endswith(".json"):
        return path.rpartition("/")[0].removesuffix("/.well-known"), [path + mark + query]
    # The address may be the card's own, such as Azure's /agentCard/v1.0 or Vertex AI's /v1/card.
    return path, [
        *(path + each + mark + query for each in CARD_PATHS),
        *dict.fromkeys([url, path + mark + query]),
    ]


def fetch(http: Http, urls: list[str], deadline: Deadline, version: str = "1.0") -> Json:
    """The card at the first of these URLs that has one. Waits for a server that is busy."""
    return retry(lambda: _first_card(http, urls, deadline, version), deadline)


def _first_card(http: Http, urls: list[str], deadline: Deadline, version: str) -> Json:
    problems: list[CallError] = []
    for url in urls:
        try:
            return card_at(http, url, deadline, version)
        except (RemoteError, Unauthorized) as error:
            if error.is_temporary and error.retry_after:
                raise
            problems.append(error)
    for problem in problems:
        if problem.is_temporary or isinstance(problem, Unauthorized):
            raise problem
    raise RemoteError(f"Found no agent card. {problems[0]}")


def card_at(http: Http, url: str, deadline: Deadline, version: str) -> Json:
    """Asks in one version and, if the server refuses that, in another."""

    def ask_in(version: str) -> Any:
        # The JavaScript SDK refuses a request for its card that names no version that it serves.
        return http.get_json(url, deadline, {"A2A-Version": version})

    try:
        card = ask_in(version)
    except RemoteError as error:
        if error.http_status != 400 and error.code != Fault.VERSION_NOT_SUPPORTED.code:
            raise
        card = ask_in(OTHER_VERSION.get(version, "1.0"))
    if not isinstance(card, dict) or "name" not in card:
        raise RemoteError(f'The JSON at {url} has no "name".')
    # Many a page of JSON has a name. Away from a card's usual file, it takes more to be one.
    is_card_file = url.partition("?")[0].endswith(".json")
    if not is_card_file and not fields(card).keys() & {"skills", "supportedInterfaces"}:
        raise RemoteError(f"The JSON at {url} is not a card.")
    return card


def skills(card: Json) -> list[RemoteSkill]:
    found, schemas = [], _extension(card, SKILL_SCHEMAS) or {}
    for skill in items_of(dict, card.get("skills")):
        skill_id = str(skill.get("id") or skill.get("name"))
        its = {k: v for k, v in fields(schemas.get(skill_id)).items() if isinstance(v, dict)}
        description, examples = str(skill.get("description") or ""), skill.get("examples")
        found.append(
            RemoteSkill(
                skill_id, description, items_of(str, examples), its.get("input"), its.get("output")
            )
        )
    return found


def takes_a_key_for(card: Json, message: Message) -> bool:
    """Whether an Idempotency-Key makes it safe to send twice. A skill with no task ignores one."""
    if (params := _extension(card, IDEMPOTENCY)) is None:
        return False
    is_covered = (message.metadata or {}).get("skillId") in items_of(str, params.get("skills"))
    return bool(message.task_id) or fields(params).get("everySkill") is True or is_covered


def _extension(card: Json, uri: str) -> Json | None:
    """Its params, if the card lists it."""
    for extension in items_of(dict, fields(card.get("capabilities")).get("extensions")):
        if extension.get("uri") == uri:
            return params if isinstance(params := extension.get("params"), dict) else {}
    return None


def has_capability(card: Json, name: str) -> bool:
    capabilities = card.get("capabilities")
    if not isinstance(capabilities, dict):
        return False
    return bool(capabilities.get(name) or fields(capabilities).get(name))


def is_flask_a2a(card: Json) -> bool:
    return "urn:flask-a2a:" in str(card.get("capabilities"))


def part_separator(card: Json) -> str:
    """What goes between an artifact's text parts: a line break, unless they may be chunks.

    a2a-sdk stores each chunk that it streams as a part, with no mark. We store them as one part.
    """
    return "" if has_capability(card, "streaming") and not is_flask_a2a(card) else "\n"


def api_key_header(card: Json) -> str | None:
    schemes = fields(card).get("securitySchemes")
    for scheme in schemes.values() if isinstance(schemes, dict) else ():
        match fields(scheme):
            case {"apiKeySecurityScheme": {"location": "header", "name": str(name)}}:
                return name
            case {"type": "apiKey", "in": "header", "name": str(name)}:
                return name
    return None


def claimed(card: Json, base: str) -> list[Interface]:
    """The interfaces that the card lists and this client speaks, in the card's order."""
    card = fields(card)
    version = card.get("protocolVersion")
    listed = [
        (each.get("url"), each.get("protocolBinding"), each.get("protocolVersion") or "1.0", each)
        for each in map(fields, items_of(dict, card.get("supportedInterfaces")))
    ]
    if version and (card.get("url") or not listed):
        listed.append((card.get("url"), card.get("preferredTransport"), version, card))
        others = items_of(dict, card.get("additionalInterfaces"))
        listed += [(each.get("url"), each.get("transport"), version, each) for each in others]
    found = []
    for url, binding, version, entry in listed:
        dialect = DIALECTS.get(major_minor(str(version)))
        binding = str(binding or JSONRPC).upper()
        if dialect and (binding == JSONRPC or (binding == REST and dialect.version != "0.1")):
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
    elif not any(map(fields(card).get, ["protocolVersion", "supportedInterfaces"])):
        listed = [Interface(url, DIALECTS["0.3"]), Interface(url, DIALECTS["0.1"])]
    if not version:
        listed = list(dict.fromkeys([*listed, *_in_the_other_version(listed)]))
    # 0.3's HTTP+JSON comes last, because it carries less and its servers disagree about files.
    listed.sort(key=lambda each: each.is_0_3_rest)
    if version and listed[0].is_0_3_rest:
        listed.append(Interface(url, DIALECTS[version]))
    for interface in listed:
        yield from interface.alternatives()


def _in_the_other_version(listed: list[Interface]) -> Iterator[Interface]:
    """A card that is written by hand may name a version that its server does not speak."""
    for each in listed:
        if each.binding == JSONRPC and (other := OTHER_VERSION.get(each.dialect.version)):
            yield replace(each, dialect=DIALECTS[other])


def absolute(url: Any, base: str) -> str:
    if not url or not isinstance(url, str):
        return base
    with suppress(ValueError):  # A call to it will say what is wrong with it.
        return url if "://" in url else urljoin(f"{base}/", url)
    return url
