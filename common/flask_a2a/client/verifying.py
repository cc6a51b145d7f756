"""Verifies a card with the keys that the caller names. No key that a card points to is used."""

import json
from contextlib import suppress
from typing import Any

from requests import PreparedRequest

from ..core.errors import quoted
from ..core.wire import Json
from ..settings import missing_extra
from .credentials import Credentials, origin
from .deadline import Deadline
from .errors import InvalidCall, RemoteError, Unauthorized, Unreachable
from .http import Http
from .lenient import items_of
from .retrying import retry

try:
    import jwt
    from jwt.utils import base64url_decode, base64url_encode

    from ..web.canonical_card import signed_forms
except ImportError:
    raise missing_extra("jwt", "Verifying a card") from None

# No HMAC: with it, anyone who can read the published keys could sign.
ALGORITHMS = (
    *(family + bits for family in ("ES", "RS", "PS") for bits in ("256", "384", "512")),
    "EdDSA",
)
MAX_SIGNATURES = 20


class TrustedKeys:
    """The JSON Web Key Set at a URL."""

    def __init__(self, url: str, deadline: Deadline) -> None:
        if not isinstance(url, str) or "://" not in url:
            example = "https://agent.example/.well-known/jwks.json"
            raise InvalidCall(f"verify takes the URL of a set of keys, such as {example}.")
        self._url = url.strip()
        # An Http of its own has none of the agent's credentials, nor a hook that may add some.
        http = Http(Credentials(self._url), self._refuse_to_leave_tls)
        published = retry(lambda: self._fetch(http, deadline), deadline)
        listed = items_of(dict, published.get("keys") if isinstance(published, dict) else None)
        self._keys = [key for key in listed if key.get("use", "sig") == "sig"]
        if not self._keys:
            raise RemoteError(f'The JSON at {self._url} lists no "keys" for signatures.')

    def signed_part(self, card: Json) -> Json:
        """As much of the card as a signature by these keys covers. Raises if there is none."""
        refused = f"The card of {quoted(str(card['name']))} is refused"
        signatures = items_of(dict, card.get("signatures"))
        if not signatures:
            raise RemoteError(f"{refused}: it is not signed.")
        if len(signatures) > MAX_SIGNATURES:
            raise RemoteError(f"{refused}: it is over the limit of {MAX_SIGNATURES} signatures.")
        try:
            forms = signed_forms(card)
        except (ValueError, OverflowError, RecursionError):
            raise RemoteError(f"{refused}: it holds a value that cannot be signed.") from None
        for payload, form in forms.items():
            if "name" in form and any(self._verifies(each, payload) for each in signatures):
                return form
        raise RemoteError(
            f"{refused}: no key at {self._url} signed it, or it was changed after it was signed."
        )

    def _verifies(self, signature: Json, payload: bytes) -> bool:
        try:
            header = json.loads(base64url_decode(signature["protected"]))
            key_id, algorithm = header["kid"], header["alg"]
            parts = signature["protected"], base64url_encode(payload).decode()
            token = ".".join([*parts, signature["signature"]])
        except (KeyError, TypeError, ValueError, RecursionError):
            return False
        if algorithm not in ALGORITHMS:
            return False
        verifier = jwt.PyJWS(options={"enforce_minimum_key_length": True})
        for key in self._keys:
            if key.get("kid", key_id) == key_id and key.get("alg", algorithm) == algorithm:
                with suppress(jwt.PyJWTError, TypeError, ValueError):  # Or the key is malformed.
                    verifier.decode(token, jwt.PyJWK(key, algorithm), [algorithm])
                    return True
        return False

    def _fetch(self, http: Http, deadline: Deadline) -> Any:
        try:
            return http.get_json(self._url, deadline, headers={})
        except Unauthorized:
            raise RemoteError(f"The keys at {self._url} are not public.") from None
        except (RemoteError, Unreachable) as error:
            error.reword(f"The keys at {self._url} cannot be read. {error}")
            raise

    def _refuse_to_leave_tls(self, request: PreparedRequest) -> None:
        if origin(self._url).startswith("https:") and origin(request.url or "").startswith("http:"):
            raise RemoteError("They were redirected from HTTPS to HTTP.")
