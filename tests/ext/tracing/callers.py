import secrets
from pathlib import Path

from support.wire import Caller

AGENT = Path(__file__).with_name("traced_agent.py")
TURN = "invoke_agent Traced"


class TracedCaller(Caller):
    """Sends the traceparent of a new trace."""

    def __init__(self, url, version="1.0", flags="01", **headers):
        self.trace, self.span = secrets.token_hex(16), secrets.token_hex(8)
        parent = {"traceparent": f"00-{self.trace}-{self.span}-{flags}"}
        super().__init__(url, version, parent | headers)
