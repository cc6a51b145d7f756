"""Keys, a card with every field of A2A 1.0, and the official SDK as a signer and a verifier."""

import copy
import subprocess

import jwt
from a2a.client.card_resolver import parse_agent_card
from a2a.utils.signing import create_agent_card_signer, create_signature_verifier
from google.protobuf.json_format import MessageToDict

from support.servers import program

CARD = "/.well-known/agent-card.json"
JWKS = "/.well-known/jwks.json"
P256 = "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256"

SCOPED = {"refreshUrl": "https://id.example/refresh", "scopes": {"read": "Reads."}}
TOKEN = {"tokenUrl": "https://id.example/token"}
LOGIN = {"authorizationUrl": "https://id.example/login"}
FLOWS = {
    "authorizationCode": SCOPED | TOKEN | LOGIN | {"pkceRequired": True},
    "clientCredentials": SCOPED | TOKEN,
    "deviceCode": SCOPED | TOKEN | {"deviceAuthorizationUrl": "https://id.example/device"},
    "implicit": SCOPED | LOGIN,
    "password": SCOPED | TOKEN,
}
SCHEMES = {
    "key": {"apiKeySecurityScheme": {"description": "A key.", "location": "header", "name": "K"}},
    "http": {
        "httpAuthSecurityScheme": {"description": "A JWT.", "scheme": "bearer", "bearerFormat": "J"}
    },
    "open_id": {
        "openIdConnectSecurityScheme": {"description": "Id.", "openIdConnectUrl": "https://id/"}
    },
    "tls": {"mtlsSecurityScheme": {"description": "A certificate."}},
} | {
    name: {
        "oauth2SecurityScheme": {
            "description": "OAuth.",
            "oauth2MetadataUrl": "https://id.example/about",
            "flows": {name: flow},
        }
    }
    for name, flow in FLOWS.items()
}


def full_card(url):
    requirements = [{"schemes": {"password": {"list": ["read"]}}}]
    extension = {"uri": "urn:a", "description": "A.", "required": True, "params": {"a_b": [1.5, 0]}}
    skill = {"id": "sum", "name": "Sum", "description": "Adds.", "tags": ["sum"], "examples": ["1"]}
    modes = {"inputModes": ["text/plain"], "outputModes": ["text/plain"]}
    return {
        "name": "Café 世界 🙂",
        "description": "Has every field.",
        "version": "1",
        "provider": {"url": "https://shop.example", "organization": "Shop"},
        "documentationUrl": "https://shop.example/docs",
        "iconUrl": "https://shop.example/icon.png",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t"}
        ],
        "capabilities": {
            "streaming": False,
            "pushNotifications": True,
            "extendedAgentCard": False,
            "extensions": [extension],
        },
        "securitySchemes": copy.deepcopy(SCHEMES),
        "securityRequirements": requirements,
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [skill | modes | {"securityRequirements": copy.deepcopy(requirements)}],
    }


def openssl(command, path):
    name, *options = command.split()
    subprocess.run(
        [program("openssl"), name, "-out", path, *options], check=True, capture_output=True
    )
    return path


def write_key(path):
    return openssl(P256, path)


def key_set(path, algorithm="ES256", **more):
    kind = jwt.get_algorithm_by_name(algorithm)
    public = kind.prepare_key(path.read_bytes()).public_key()
    return {"keys": [kind.to_jwk(public, as_dict=True) | {"kid": "one"} | more]}


def signed_by_sdk(card, key, algorithm="ES256", **header):
    """The card as it was given, with the SDK's signature."""
    secret = key if isinstance(key, bytes | None) else key.read_bytes()
    sign = create_agent_card_signer(secret, {"kid": "one", "alg": algorithm} | header)
    signed = sign(parse_agent_card(copy.deepcopy(card)))
    return card | {"signatures": MessageToDict(signed)["signatures"]}


def sdk_verifier(published):
    keys = jwt.PyJWKSet.from_dict(published)
    return create_signature_verifier(lambda kid, _: keys[kid], [published["keys"][0]["alg"]])


def verify_with_sdk(card, published):
    sdk_verifier(published)(parse_agent_card(copy.deepcopy(card)))
