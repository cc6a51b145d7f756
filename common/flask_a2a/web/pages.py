"""HTML for browsers, from the files in playground/, under a strict Content-Security-Policy."""

import base64
import hashlib
from pathlib import Path

from flask import Response, request
from jinja2 import Environment, FileSystemLoader

FOLDER = Path(__file__).with_name("playground")
TEMPLATES = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)

# The one inline script. The policy allows it by its hash.
BOOT = (FOLDER / "boot.js").read_text(encoding="utf-8")
BOOT_HASH = base64.b64encode(hashlib.sha256(BOOT.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'self' 'sha256-{BOOT_HASH}'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)


def page_or_text(template: str | None, text: str, **values: object) -> Response:
    """The page, if there is one and the caller prefers HTML. Otherwise the text."""
    preferred = request.accept_mimetypes.best_match(["text/plain", "text/html"])
    if template and preferred == "text/html":
        html = TEMPLATES.get_template(template).render(values, boot=BOOT, text=text)
        reply = Response(html, headers={"Content-Security-Policy": POLICY})
    else:
        reply = Response(text, mimetype="text/plain")
    reply.headers["X-Content-Type-Options"] = "nosniff"
    reply.vary.add("Accept")
    return reply
