"""One translator for each A2A version, and the rule that picks one for a request."""

import difflib
from collections.abc import Collection

from ..errors import Fault, ProtocolError, quoted
from .v0_1 import Dialect01
from .v0_3 import Dialect03
from .v1_0 import Dialect as Dialect

DIALECTS: dict[str, Dialect] = {"1.0": Dialect(), "0.3": Dialect03(), "0.1": Dialect01()}


def major_minor(version: str) -> str:
    """The dialect's name for a version. A patch number is ignored, and 0.3 serves 0.2."""
    short = ".".join(version.strip().split(".")[:2])
    return "0.3" if short == "0.2" else short


def require(version: str, served: Collection[str]) -> Dialect:
    """The dialect of a version, if the agent serves it."""
    if major_minor(version) not in served:
        raise ProtocolError(
            Fault.VERSION_NOT_SUPPORTED,
            f"This agent does not serve A2A {quoted(version)}. Use one of: {', '.join(served)}.",
        )
    return DIALECTS[major_minor(version)]


def choose(method: str, asked: str | None, served: Collection[str]) -> Dialect:
    """The method's name decides. If two versions share it, the one asked for, or the newer."""
    preferred = require(asked, served) if asked else None
    if preferred and method in preferred.methods:
        return preferred
    versions = [version for version, dialect in DIALECTS.items() if method in dialect.methods]
    if versions:
        return require(next((each for each in versions if each in served), versions[0]), served)
    known = {name.lower(): name for version in served for name in DIALECTS[version].methods}
    nearest = difflib.get_close_matches(method[:80].lower(), known, n=1, cutoff=0)[0]
    raise ProtocolError(
        Fault.METHOD_NOT_FOUND,
        f"There is no method {quoted(method)}. The nearest is {known[nearest]!r}.",
    )
