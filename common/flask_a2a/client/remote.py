"""An agent somewhere else, and how to find it by its URL."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from requests.auth import HTTPBasicAuth
from requests.structures import CaseInsensitiveDict

from ..compat import v0_3_files
from ..compat.v0_3_files import FileEncoding
from ..core.errors import ProtocolError
from ..core.wire import Json
from ..settings import major_minor
from ..skills.turn import Turn
from . import card as cards
from .calls import QUICK_TIMEOUT, Calls
from .canceling import remember_credentials
from .channel import Channel
from .credentials import Auth, Credentials
from .deadline import Deadline
from .delegation import Job, ask_together
from .errors import InvalidCall
from .http import Http, RequestHook
from .interface import DIALECTS, JSONRPC, REST
from .params import Draft, Files
from .results import RemoteTask


class RemoteAgent(Calls):
    """Made by `discover`."""

    def ask(
        self,
        turn: Turn,
        text: str | None = None,
        *,
        data: Any = None,
        files: Files = (),
        skill: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        task: RemoteTask | str | None = None,
        context_id: str | None = None,
        webhook: str | None = None,
        webhook_token: str | None = None,
        timeout: float | None = None,
    ) -> RemoteTask:
        """`send`, on behalf of one of our own tasks. It returns the completed task.

        Its progress and its question become ours, and its refusal or failure ends ours. Our cancel
        cancels it. Without a `timeout`, it may take all the time that our task has left.
        """
        draft = Draft(text, data, files, skill, metadata, task, context_id, webhook, webhook_token)
        return ask_together(turn, [Job(self, draft, timeout)])[0]


def discover(
    url: str,
    *,
    bearer: str | None = None,
    api_key: str | None = None,
    auth: Auth | tuple[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    version: str | None = None,
    binding: str | None = None,
    timeout: float | None = QUICK_TIMEOUT,
    on_request: RequestHook | None = None,
    verify: str | None = None,
) -> RemoteAgent:
    """Reads the card at `url`, and picks a version and a binding unless they are given.

    `auth` is any that requests takes, such as an OAuth library's that refreshes its token.
    `verify` is the URL of the keys that must have signed the card. Only what they signed is used.
    """
    if version and (version := major_minor(version)) not in DIALECTS:
        raise InvalidCall(f"The version must be one of {', '.join(DIALECTS)}.")
    if binding not in (None, JSONRPC, REST):
        raise InvalidCall(f"The binding must be {JSONRPC} or {REST}.")
    if isinstance(auth, tuple) and len(auth) == 2:
        auth = HTTPBasicAuth(*auth)
    if auth is not None and (bearer or not callable(auth)):
        raise InvalidCall("Give either a token as bearer, or an auth object of requests as auth.")
    base, card_urls = cards.locate(url)
    deadline, keys = Deadline(timeout), None
    if verify is not None:
        from .verifying import TrustedKeys

        keys = TrustedKeys(verify, deadline)

    def credentials(key_header: str | None = None) -> Credentials:
        token = {"Authorization": f"Bearer {bearer.strip()}"} if bearer else {}
        key = {key_header or "X-API-Key": api_key} if api_key else {}
        return Credentials(base, {**token, **key, **(headers or {})}, auth)

    http = Http(credentials(), on_request)
    card = cards.fetch(http, card_urls, deadline, version or "1.0")
    if keys:
        card = keys.signed_part(card)
    http.credentials = credentials(cards.api_key_header(card))
    remember_credentials(http.credentials)
    files = _file_encoding(card, http)
    ways = [replace(way, files=files) for way in cards.interfaces(card, base, version)]
    ways = [way for way in ways if binding in (None, way.binding)]
    return RemoteAgent(base, Channel(card, ways, http))


def _file_encoding(card: Json, http: Http) -> FileEncoding:
    """For 0.3's HTTP+JSON: as the caller's header says, or as a server that we recognise has it."""
    times = CaseInsensitiveDict(http.credentials.headers).get(v0_3_files.HEADER)
    if times is None and cards.is_flask_a2a(card):
        times = "once"
    elif times is None and http.server_software == "uvicorn":  # The Python SDK runs on that.
        times = "twice"
    try:
        return FileEncoding() if times is None else FileEncoding.named(times)
    except ProtocolError as error:
        raise InvalidCall(str(error)) from None
