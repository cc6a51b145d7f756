"""The page that a browser gets at an agent's URL, under a strict Content-Security-Policy."""

import base64
import hashlib
from pathlib import Path, PurePath

from flask import Response, abort, request, send_from_directory
from jinja2 import Environment, FileSystemLoader

from ...web.about import introduction
from ...web.mount import Mount
from . import conversations, markdown

FOLDER = Path(__file__).with_name("files")
TEMPLATES = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)

# Stated here, because a browser refuses a module whose type the system's own table gets wrong.
ASSET_TYPES = {".js": "text/javascript", ".css": "text/css"}

# The one inline script. The policy allows it by its hash.
BOOT = (FOLDER / "boot.js").read_text(encoding="utf-8")
BOOT_HASH = base64.b64encode(hashlib.sha256(BOOT.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'self' 'sha256-{BOOT_HASH}'; style-src 'self'; "
    "connect-src 'self'; img-src data:; media-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)


def install(mount: Mount) -> None:
    mount.routes.add("GET", "/", home, public=True)
    mount.routes.add("GET", "/playground/<name>", asset, public=True)
    # What the page needs and A2A has no call for.
    mount.routes.add("GET", "/playground/conversations", conversations.page_of_all)
    mount.routes.add("GET", "/playground/conversation", conversations.one)
    mount.routes.add("GET", "/playground/running", conversations.running_task)
    mount.routes.add("POST", "/playground/markdown", markdown.rendered)


def home(mount: Mount) -> Response:
    return page_for_browsers(
        introduction(mount),
        "agent.html",
        title=mount.write_card(mount.url())["name"],
        settings=mount.settings,
        versions=mount.dialects.served,
        longest_markdown=markdown.MOST_CHARACTERS,
        has_index=bool(mount.path_in_site),
    )


def asset(mount: Mount, name: str) -> Response:
    if not (media_type := ASSET_TYPES.get(PurePath(name).suffix)):
        abort(404)
    return send_from_directory(FOLDER, name, mimetype=media_type)


def page_for_browsers(reply: Response, template: str, **values: object) -> Response:
    """Turns a plain-text reply into a page, if the caller prefers HTML."""
    if request.accept_mimetypes.best_match(["text/plain", "text/html"]) == "text/html":
        text = reply.get_data(as_text=True)
        reply.set_data(TEMPLATES.get_template(template).render(values, boot=BOOT, text=text))
        reply.mimetype = "text/html"
        reply.headers["Content-Security-Policy"] = POLICY
        reply.headers["X-DNS-Prefetch-Control"] = "off"  # Not even for a link in an answer.
    reply.vary.add("Accept")
    return reply
