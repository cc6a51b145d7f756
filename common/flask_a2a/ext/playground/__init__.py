"""The page that a browser gets at an agent's URL, under a strict Content-Security-Policy."""

from pathlib import Path, PurePath

from flask import Response, abort, request, send_from_directory
from jinja2 import Environment, FileSystemLoader

from ...web.about import introduction
from ...web.mount import Mount
from . import conversations, markdown

FOLDER = Path(__file__).with_name("files")
TEMPLATES = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)

# Stated here, because a browser refuses a module whose type the system's own table gets wrong.
ASSET_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

# A host app may replace this with its own, so the page has no inline script or style.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; media-src data:; base-uri 'none'; form-action 'none'; "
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
    # The page's first script. Only a bare query leads back here whether or not the browser's path
    # ends in a slash, and whatever prefix a proxy has taken off.
    if request.query_string == b"boot.js":
        return send_from_directory(FOLDER, "boot.js", mimetype=ASSET_TYPES[".js"])
    if request.accept_mimetypes.best_match(["text/plain", "text/html"]) == "text/html":
        text = reply.get_data(as_text=True)
        reply.set_data(TEMPLATES.get_template(template).render(values, text=text))
        reply.mimetype = "text/html"
        reply.headers["Content-Security-Policy"] = POLICY
        reply.headers["X-DNS-Prefetch-Control"] = "off"  # Not even for a link in an answer.
    reply.vary.add("Accept")
    return reply
