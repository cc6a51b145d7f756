"""An answer's Markdown as HTML that runs no script, and makes the browser fetch nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from flask import Response

from ...core.errors import Fault, ProtocolError
from ...core.rpc import json_reply
from ...web.http import read_body
from ...web.mount import Mount

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

MOST_CHARACTERS = 50_000
EXAMPLE = '{"text": "some Markdown"}'
WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
HELD_PICTURE = re.compile(r"data:image/([a-z]+)[\w.+-]*;base64,")
TIMES_SIGN = re.compile(r"(?<=[0-9A-Za-z)])\*+(?=[0-9A-Za-z(])")


def rendered(mount: Mount) -> Response:
    match read_body(mount.settings, EXAMPLE):
        case {"text": str(text)} if len(text) <= MOST_CHARACTERS:
            return json_reply({"html": to_html(text)})
        case {"text": str()}:
            problem = f"The text is over the limit of {MOST_CHARACTERS} characters."
            raise ProtocolError(Fault.TOO_LARGE, problem)
    raise ProtocolError(Fault.INVALID_PARAMS, f"Send {EXAMPLE}.")


def to_html(text: str) -> str:
    parser = _parser()
    blocks = parser.parse(text)
    for block in blocks:
        _align_by_class(block)
        if block.children:
            block.children = list(_with_links_for_images(block.children))
    return str(parser.renderer.render(blocks, parser.options, {}))


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Most agents never need it.

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"])
    # Each use of a reference repeats its address, so a short text could give a huge page.
    parser.disable("reference")
    parser.validateLink = _is_allowed  # type: ignore[method-assign]
    parser.inline.ruler.before("emphasis", "times_sign", _keep_times_sign)
    return parser


def _is_allowed(url: str) -> bool:
    return bool(WEB_ADDRESS.match(url) or HELD_PICTURE.match(url))


def _keep_times_sign(state: StateInline, silent: bool) -> bool:
    """Markdown alone would show 2*3*4 as 234, with the 3 in italics."""
    if not (stars := TIMES_SIGN.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += stars[0]
    state.pos = stars.end()
    return True


def _with_links_for_images(tokens: list[Token]) -> Iterator[Token]:
    from markdown_it.token import Token

    is_in_a_link = False
    for token in tokens:
        if token.type == "link_open":
            token.attrs = _link_to(str(token.attrs["href"]), "picture")
        if token.tag == "a":
            is_in_a_link = token.type == "link_open"
        if token.type != "image":
            yield token
            continue
        words = Token("text", "", 0, content=token.content or "picture")
        if is_in_a_link:
            yield words
        else:
            yield Token("link_open", "a", 1, _link_to(str(token.attrs["src"]), words.content))
            yield words
            yield Token("link_close", "a", -1)


def _link_to(url: str, name: str) -> dict[str, Any]:
    """A browser opens no data: URL from a link, but it saves one."""
    if held := HELD_PICTURE.match(url):
        return {"href": url, "download": f"{name}.{held[1]}"}
    return {"href": url, "target": "_blank", "rel": "noreferrer"}


def _align_by_class(token: Token) -> None:
    """For a table's cell. The page's policy allows no style attribute."""
    if style := token.attrs.pop("style", None):
        token.attrs["class"] = str(style).removeprefix("text-align:")
