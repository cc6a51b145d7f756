"""Signs the card with A2A_SIGNING_KEY, and publishes the public key.

A card is signed as it leaves, so the signature covers `card_fields` and a subclass's own `card`.
"""

import logging
import re

from flask import Response, request
from werkzeug.http import generate_etag

from ..core.errors import Fault, ProtocolError
from ..core.rpc import json_reply
from ..core.wire import Json, write_json
from ..settings import missing_extra
from ..web.about import cacheable
from ..web.card import CARD_PATHS
from ..web.guard import is_loopback
from ..web.methods import EXTENDED_CARD
from ..web.mount import Mount

JWKS_PATH = "/.well-known/jwks.json"
# Strict, because parsers disagree about the host of a URL such as http://a.example\@localhost.
PLAIN_URL = re.compile(r"https?://(?P<host>[\w.-]+|\[[\w:]+\])(:\d+)?(/[\w.~%/-]*)?", re.ASCII)

log = logging.getLogger(__name__)


def install(mount: Mount) -> None:
    try:
        from .signing_key import SigningKey
    except ImportError:
        raise missing_extra("jwt", "A2A_SIGNING_KEY") from None
    assert mount.settings.signing_key
    key = SigningKey(mount.settings.signing_key)
    _warn_of_older_security(mount.about.card_fields)

    def signed(card: Json) -> Json:
        return key.signed(card, _trusted_url(mount) + JWKS_PATH)

    def public_card(mount: Mount) -> Response:
        card = mount.write_card(mount.url())
        reply = json_reply(signed(card))
        # An EC signature differs in each worker. So the tag leaves it out, and is a weak one.
        reply.set_etag(generate_etag(write_json([card, key.id])), weak=True)
        return cacheable(reply)

    def public_keys(mount: Mount) -> Response:
        reply = json_reply({"keys": [key.public_jwk]})
        reply.set_etag(key.id)
        return cacheable(reply)

    for path in CARD_PATHS:
        mount.routes.add("GET", path, public_card, public=True)
    mount.routes.add("GET", JWKS_PATH, public_keys, public=True)
    mount.wrap([EXTENDED_CARD], lambda proceed, call: signed(proceed(call)))


def _trusted_url(mount: Mount) -> str:
    """Without A2A_PUBLIC_URL the card's address comes from headers, which any caller can write."""
    url = mount.url()
    if mount.settings.public_url:
        return url
    plain = PLAIN_URL.fullmatch(url.lower())
    if plain and is_loopback(plain["host"].strip("[]")) and is_loopback(request.remote_addr or ""):
        return url
    raise ProtocolError(
        Fault.PERMISSION_DENIED,
        "This agent signs its card, so beyond loopback it needs A2A_PUBLIC_URL. "
        "Set that to the address that callers use.",
    )


def _warn_of_older_security(card_fields: Json) -> None:
    """The official SDK turns these into 1.0's fields before it verifies, and then they differ."""
    schemes = (card_fields.get("securitySchemes") or {}).values()
    if ("security" in card_fields and "securityRequirements" not in card_fields) or not all(
        any(name.endswith("SecurityScheme") for name in scheme) for scheme in schemes
    ):
        log.warning(
            "card_fields gives security in the spelling of A2A 0.3 alone. That is not signed, "
            "and the official SDK may refuse the card. Add the spelling of A2A 1.0."
        )
