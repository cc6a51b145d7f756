"""Which certificate authorities the agent trusts when it calls a webhook or an issuer."""

import logging
import os
import ssl

from requests.utils import DEFAULT_CA_BUNDLE_PATH

log = logging.getLogger(__name__)

# OpenSSL reads the last by itself, but says nothing if it cannot.
VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


def tls_context() -> ssl.SSLContext:
    """Trusts the public authorities, the system's, and any that the environment names."""
    context = ssl.create_default_context()
    context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH)
    for name in VARIABLES:
        if path := os.environ.get(name):
            try:
                context.load_verify_locations(
                    **{"capath" if os.path.isdir(path) else "cafile": path}
                )
            except OSError as error:
                log.warning("No certificates can be read from %s: %s", name, error)
    return context
