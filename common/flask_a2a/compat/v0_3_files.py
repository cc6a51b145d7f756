"""A file's bytes in A2A 0.3's HTTP+JSON, about which the official SDKs disagree.

By the proto, they are in base64. The Python SDK puts that text in base64 again. Nothing in a body
says which was done, so a caller may say it in a header of our own. Otherwise it is a guess.
"""

import base64
from dataclasses import dataclass

from ..core.errors import Fault, ProtocolError
from ..core.wire import standard_base64

HEADER = "X-File-Base64"
ADVICE = (
    f'Set the header "{HEADER}: twice" if the files come from or go to the Python a2a-sdk, '
    f'and "{HEADER}: once" if they follow the proto. Or use JSON-RPC.'
)


@dataclass(frozen=True)
class FileEncoding:
    twice: bool = False
    is_guess: bool = True

    @classmethod
    def named(cls, times: str) -> "FileEncoding":
        if times.lower() not in ("once", "twice"):
            raise ProtocolError(Fault.INVALID_PARAMS, f"{HEADER} must be once or twice.")
        return cls(twice=times.lower() == "twice", is_guess=False)

    def write(self, raw: str) -> str:
        """`raw` is a file in base64, as the model holds it."""
        return base64.b64encode(raw.encode()).decode() if self.twice else raw

    def read(self, given: str) -> str:
        """Undoes `write`. A file that does not bear out a guess is refused."""
        if self.is_guess and _is_base64(base64.b64decode(given)) != self.twice:
            problem = f"It is unclear whether a file is in base64 once or twice. {ADVICE}"
            raise ProtocolError(Fault.INVALID_PARAMS, problem)
        try:
            return standard_base64(base64.b64decode(given).decode()) if self.twice else given
        except ValueError:
            problem = f"A file is in base64 once, although {HEADER} says twice."
            raise ProtocolError(Fault.INVALID_PARAMS, problem) from None


def _is_base64(content: bytes) -> bool:
    """Strict, because most plain words would pass for base64 with spaces and no padding."""
    try:
        return base64.b64encode(base64.b64decode(content, validate=True)) == content
    except ValueError:
        return False
