"""An answer's Markdown as HTML that runs no script, and makes the browser fetch nothing."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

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
PROSE = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}
WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
TIMES_SIGN = re.compile(r"(?<=[0-9A-Za-z)])\*+(?=[0-9A-Za-z(])")


def rendered(mount: Mount) -> Response:
    match read_body(mount.settings, EXAMPLE):
        case {"text": str(text)} if len(text) <= MOST_CHARACTERS:
            return json_reply({"html": to_html(text)})
        case {"text": str()}:
            problem = f"The text is over the limit of {MOST_CHARACTERS} characters."
            raise ProtocolError(Fault.TOO_LARGE, problem)
    raise ProtocolError(Fault.INVALID_PARAMS, f"Send {EXAMPLE}.")


def to_html(text: str) -> str | None:
    """None for text with no formatting, which is best shown exactly as it is."""
    parser = _parser()
    blocks = parser.parse(text)
    tokens = [token for block in blocks for token in [block, *(block.children or [])]]
    if all(token.type in PROSE for token in tokens):
        return None
    for token in tokens:
        _suit_the_page(token)
    return str(parser.renderer.render(blocks, parser.options, {}))


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Most agents never need it.

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"])
    # With no rule for images, ![…](…) is a link. References are off because each use repeats
    # the address, so a short text could give a huge page.
    parser.disable(["image", "reference"])
    parser.validateLink = lambda url: bool(WEB_ADDRESS.match(url))  # type: ignore[method-assign]
    parser.inline.ruler.before("emphasis", "times_sign", _keep_times_sign)
    return parser


def _keep_times_sign(state: StateInline, silent: bool) -> bool:
    """Markdown alone would show 2*3*4 as 234, with the 3 in italics."""
    if not (stars := TIMES_SIGN.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += stars[0]
    state.pos = stars.end()
    return True


def _suit_the_page(token: Token) -> None:
    if token.type == "link_open":
        token.attrs.update(target="_blank", rel="noreferrer")
    # A table's alignment. The page's policy allows no style attribute.
    if style := token.attrs.pop("style", None):
        token.attrs["class"] = str(style).removeprefix("text-align:")
