"""What a card's signature covers. The agent signs these bytes, and the client verifies them.

A signature covers the fields of A2A 1.0 and no others, in one of two forms. The spec's keeps an
empty value where it means something. The official SDK's has no empty value at all.
"""

import re
from typing import Any, NamedTuple

import rfc8785
from jwt.algorithms import has_crypto

from ..core.wire import Json

if not has_crypto:
    raise ImportError("PyJWT cannot sign or verify without cryptography.")

LARGEST_EXACT_INTEGER = 2**53 - 1


class SignedFields(NamedTuple):
    always: str = ""  # Those that the spec marks required or optional, and those that are objects.
    unless_default: str = ""  # The rest are left out when they are empty or false.


# Each kind of object in a card, under the name of the field that holds it.
OBJECTS = {
    "card": SignedFields(
        "name description version provider documentationUrl iconUrl supportedInterfaces "
        "capabilities defaultInputModes defaultOutputModes skills",
        "securitySchemes securityRequirements",
    ),
    "provider": SignedFields("url organization"),
    "supportedInterfaces": SignedFields("url protocolBinding protocolVersion", "tenant"),
    "capabilities": SignedFields("streaming pushNotifications extendedAgentCard", "extensions"),
    "extensions": SignedFields("params", "uri description required"),
    "skills": SignedFields(
        "id name description tags", "examples inputModes outputModes securityRequirements"
    ),
    "securityRequirements": SignedFields("", "schemes"),
    "schemes": SignedFields("", "list"),
    "securitySchemes": SignedFields(
        "apiKeySecurityScheme httpAuthSecurityScheme oauth2SecurityScheme "
        "openIdConnectSecurityScheme mtlsSecurityScheme"
    ),
    "apiKeySecurityScheme": SignedFields("location name", "description"),
    "httpAuthSecurityScheme": SignedFields("scheme", "description bearerFormat"),
    "oauth2SecurityScheme": SignedFields("flows", "description oauth2MetadataUrl"),
    "openIdConnectSecurityScheme": SignedFields("openIdConnectUrl", "description"),
    "mtlsSecurityScheme": SignedFields("", "description"),
    "flows": SignedFields("authorizationCode clientCredentials deviceCode implicit password"),
    "authorizationCode": SignedFields(
        "authorizationUrl tokenUrl scopes", "refreshUrl pkceRequired"
    ),
    "clientCredentials": SignedFields("tokenUrl scopes", "refreshUrl"),
    "deviceCode": SignedFields("deviceAuthorizationUrl tokenUrl scopes", "refreshUrl"),
    "implicit": SignedFields("", "authorizationUrl refreshUrl scopes"),
    "password": SignedFields("", "tokenUrl refreshUrl scopes"),
}
# These hold their objects under names that the card's author chooses.
MAPS = ("securitySchemes", "schemes")


def signed_forms(card: Json) -> dict[bytes, Json]:
    """The spec's form and then, if it differs, the SDK's. Each is under its canonical bytes.

    Raises a ValueError or an OverflowError for a value that RFC 8785 cannot write.
    """
    whole = _known_fields("card", card)
    return {rfc8785.dumps(form): form for form in (whole, _without_empty_values(whole))}


def _known_fields(kind: str, value: Any) -> Any:
    if not isinstance(value, dict):
        return _with_doubles(value)
    always, unless_default = (names.split() for names in OBJECTS[kind])
    known = {}
    for spelling, given in value.items():
        # ProtoJSON allows snake_case too, and null for a field that is absent.
        name = re.sub("_([a-z])", lambda found: found[1].upper(), spelling)
        if (name in always and given is not None) or (name in unless_default and given):
            known[name] = _field_value(name, given)
    return known


def _field_value(name: str, value: Any) -> Any:
    if name not in OBJECTS:
        return _with_doubles(value)
    if isinstance(value, list):
        return [_known_fields(name, each) for each in value]
    if name in MAPS and isinstance(value, dict):
        return {key: _known_fields(name, each) for key, each in value.items()}
    return _known_fields(name, value)


def _with_doubles(value: Any) -> Any:
    """Every number is signed as a double, so a long integer's last digits are not covered."""
    if isinstance(value, dict):
        return {key: _with_doubles(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_doubles(each) for each in value]
    if isinstance(value, int) and abs(value) > LARGEST_EXACT_INTEGER:
        return float(value)
    return value


def _without_empty_values(value: Any) -> Any:
    """Works from the inside out, so what holds only empty values goes too. False and 0 stay."""
    empty: tuple[Any, ...] = (None, "", [], {})
    if isinstance(value, dict):
        pairs = ((key, _without_empty_values(each)) for key, each in value.items())
        return {key: each for key, each in pairs if each not in empty}
    if isinstance(value, list):
        return [each for each in map(_without_empty_values, value) if each not in empty]
    return value
