"""An agent somewhere else, and how to find it by its URL."""

from collections.abc import Mapping
from typing import Any

from ..compat.v0_3_files import HEADER as FILE_ENCODING
from ..compat.v0_3_files import known_encoding
from ..core.wire import Json
from ..settings import major_minor
from ..skills.turn import Turn
from . import card as cards
from .calls import QUICK_TIMEOUT, Calls
from .connections import Connections
from .deadline import Deadline
from .delegation import ask_together
from .errors import (
    CallError,
    InvalidCall,
    without_secrets,
)
from .http import Http, RequestHook
from .interface import DIALECTS, JSONRPC, REST, Interface
from .leftovers import remember_credentials
from .results import RemoteTask


def discover(
    url: str,
    *,
    bearer: str | None = None,
    api_key: str | None = None,
    headers: Mapping[str, str] | None = None,
    version: str | None = None,
    binding: str | None = None,
    timeout: float = QUICK_TIMEOUT,
    on_request: RequestHook | None = None,
    verify: str | None = None,
) -> "RemoteAgent":
    """Reads the card at `url`, and picks a version and a binding unless they are given.

    `verify` is the URL of the keys that must have signed the card. Only what they signed is used.
    """
    if version and (version := major_minor(version)) not in DIALECTS:
        raise InvalidCall(f"The version must be one of {', '.join(DIALECTS)}.")
    if binding not in (None, JSONRPC, REST):
        raise InvalidCall(f"The binding must be {JSONRPC} or {REST}.")
    base, card_urls = cards.locate(url)
    connections, deadline, keys = Connections(), Deadline(timeout), None
    if verify is not None:
        from .verifying import TrustedKeys

        keys = TrustedKeys(verify, deadline)

    def connect(key_header: str | None = None) -> Http:
        token = {"Authorization": f"Bearer {bearer.strip()}"} if bearer else {}
        key = {key_header or "X-API-Key": api_key} if api_key else {}
        return Http(base, {**token, **key, **(headers or {})}, on_request, connections)

    for_card = connect()
    try:
        card = cards.fetch(for_card, card_urls, deadline, version or "1.0")
    except CallError as error:  # A skill may pass these words on to its own caller.
        error.args = (without_secrets(error.args[0], for_card.headers.values()),)
        raise
    if keys:
        card = keys.signed_part(card)
    ways = [way for way in cards.interfaces(card, base, version) if binding in (None, way.binding)]
    http = connect(cards.api_key_header(card))
    if ways and ways[0].is_0_3_rest and (times := known_encoding(card, for_card.server_software)):
        http = http.with_header(FILE_ENCODING, times)
    return RemoteAgent(base, card, ways, http)


class RemoteAgent(Calls):
    """Made by `discover`."""

    def __init__(self, url: str, card: Json, interfaces: list[Interface], http: Http) -> None:
        super().__init__(url, card, interfaces, http)
        remember_credentials(http.headers)

    def ask(self, turn: Turn, text: str | None = None, **more: Any) -> RemoteTask:
        """`send`, on behalf of one of our own tasks. It returns the completed task.

        Its progress and its question become ours, and its refusal or failure ends ours. Our cancel
        cancels it.
        """
        return ask_together(turn, [(self, {"text": text, **more})])[0]
