"""Tries an agent as each generation of client would, and says what stands in the way."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..compat.v0_3_files import FileEncoding
from ..core.errors import Fault
from ..core.model import TURN_OVER, SendParams
from ..core.wire import Json, new_id, write_json
from ..settings import major_minor
from ..web import methods
from ..web.card import CARD_PATHS
from ..web.jsonrpc import write_request
from . import card as cards
from .channel import Channel
from .deadline import Deadline
from .errors import RemoteError, Unreachable, UnreadableEvent
from .interface import DIALECTS, JSONRPC, Interface
from .lenient import items_of
from .params import Draft, task_params
from .remote import RemoteAgent
from .shapes import card_faults, reply_faults
from .tracker import Tracker

# Each generation of client, and where it looks for the card. python-a2a's can do without one.
GENERATIONS = {
    "1.0": CARD_PATHS[0],
    "0.3": CARD_PATHS[0],
    "0.2": CARD_PATHS[1],
    "0.1": CARD_PATHS[1],
    "python-a2a": None,
}
# A refusal of the test message that shows no fault in the agent.
FAIR_REFUSALS = (Fault.CONTENT_TYPE_NOT_SUPPORTED.code, Fault.EXTENSION_SUPPORT_REQUIRED.code)
CALL_FAILURES = (RemoteError, Unreachable)


@dataclass
class Verdict:
    generation: str
    claimed: bool
    answered: bool = False
    faults: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)


class Check:
    def __init__(
        self, agent: RemoteAgent, text: str, deadline: Deadline, verify: str | None = None
    ) -> None:
        self._agent = agent
        self._http = agent._channel.http
        self._text = text
        self._deadline = deadline
        self._keys = None
        if verify is not None:
            from .verifying import TrustedKeys

            self._keys = TrustedKeys(verify, deadline)

    def verdict(self, generation: str) -> Verdict:
        verdict = Verdict(generation, generation in self._claims())
        card = self._agent.card
        if path := GENERATIONS[generation]:
            try:
                card = cards.card_at(self._http, self._agent.url + path, self._deadline, generation)
            except CALL_FAILURES:
                verdict.faults.append(f"There is no card at {path}. Serve it there as well.")
                if not self._keys:  # A verified card has lost its older fields.
                    verdict.faults += card_faults(card, generation)
            else:
                verdict.faults += card_faults(card, generation)
                if self._keys:  # No message goes to an address that is not signed.
                    card = self._keys.signed_part(card)
        # Where a client would stop at the card, a message is sent only to test a claim.
        if verdict.claimed or not verdict.faults:
            interfaces = self._interfaces(card, generation)
            for interface in interfaces:
                # No file is looked into, so it does not matter how often it was encoded.
                interface = replace(interface, files=FileEncoding.named("once"))
                self._try(interface, verdict, cards.has_capability(card, "streaming"))
            if not interfaces and verdict.claimed:
                verdict.untested.append("The card gives this version a binding that is not tried.")
            elif not interfaces:
                verdict.faults.append(f"The card lists no interface for A2A {generation}. Add one.")
        verdict.faults = list(dict.fromkeys(verdict.faults))
        return verdict

    def _claims(self) -> set[str]:
        card = self._agent.card
        entries = [card, *items_of(dict, card.get("supportedInterfaces"))]
        return {str(entry.get("protocolVersion"))[:3] for entry in entries}

    def _interfaces(self, card: Json, generation: str) -> list[Interface]:
        base, version = self._agent.url, major_minor(generation)
        if generation == "python-a2a":
            return [Interface.of_python_a2a(base)]
        listed = [each for each in cards.claimed(card, base) if each.dialect.version == version]
        listed = [each for each in listed if generation == "0.3" or not each.is_0_3_rest]
        if listed or version == "1.0" or card.get("preferredTransport", JSONRPC) != JSONRPC:
            return listed
        return [Interface(cards.absolute(card.get("url"), base), DIALECTS[version])]

    def _try(self, interface: Interface, verdict: Verdict, streams: bool) -> None:
        channel = Channel(self._agent.card, interface.alternatives(), self._http)
        channel.doubts_version = False  # Each version gets a verdict of its own.
        try:
            interface, results = channel.call_once(methods.SEND, self._message(), self._deadline)
            state = Tracker().add(interface.read(result := next(results))).state
        except CALL_FAILURES as error:
            if getattr(error, "code", None) in FAIR_REFUSALS:
                verdict.untested.append(f"The agent does not take the test message. {error}")
            else:
                method = interface.method(methods.SEND)
                fix = f"Serve {method} there, or correct the card's URL and version."
                verdict.faults.append(f"A send to {interface.url} failed. {error} {fix}")
            return
        verdict.answered = True
        if interface.is_python_a2a:
            if not result.get("artifacts"):
                verdict.faults.append("The reply has no artifact, so this client sends again.")
            return
        try:
            interface.read_strictly(result)
            verdict.faults += reply_faults(result, verdict.generation, interface.is_0_3_rest)
        except UnreadableEvent as error:
            verdict.faults.append(f"A strict client cannot read the reply. {error}")
        if verdict.generation == "1.0" and state not in TURN_OVER:
            verdict.faults.append(
                f"A send returned at once, with its task still {state}. "
                "Wait for the task, unless returnImmediately is true."
            )
        if streams:
            verdict.faults += self._stream_faults(interface)
        unknown = task_params(new_id())
        with _expecting(Fault.TASK_NOT_FOUND, "A get of an unknown task", verdict):
            next(interface.call(self._http, methods.GET, unknown, self._deadline), None)
        if interface.binding == JSONRPC:
            body = write_json(write_request("NoSuchMethod", {}))
            request = interface.request(methods.GET, unknown)._replace(body=body)
            with (
                _expecting(Fault.METHOD_NOT_FOUND, "An unknown method", verdict),
                self._http.open(request, self._deadline) as reply,
            ):
                next(reply.results(), None)

    def _message(self) -> SendParams:
        return Draft(self._text).params()

    def _stream_faults(self, interface: Interface) -> Iterator[str]:
        tracker, request = Tracker(), interface.request(methods.STREAM, self._message())
        try:
            with self._http.open(request, self._deadline) as reply:
                events = map(interface.read_strictly, reply.results())
                ended = any(tracker.add(event).state in TURN_OVER for event in events)
            if reply.is_stream and ended:
                return
            problem = "It ends before its task does." if reply.is_stream else "It is not SSE."
        except CALL_FAILURES as error:
            problem = str(error)
        fix = "Mend it, or set capabilities.streaming to false."
        yield f"Streaming is claimed, but fails over {interface.binding}. {problem} {fix}"


@contextmanager
def _expecting(fault: Fault, request: str, verdict: Verdict) -> Iterator[None]:
    try:
        yield
        got = "It gave no error."
    except CALL_FAILURES as error:
        if getattr(error, "code", None) == fault.code:
            return
        got = f"It gave: {error}"
    verdict.faults.append(f"{request} must give error {fault.code} ({fault.name}). {got}")
