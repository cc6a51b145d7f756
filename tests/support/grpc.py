"""The official package's gRPC stub, aimed at `flask-a2a serve --grpc-port`."""

import re
import uuid
from contextlib import contextmanager

import grpc
import pytest
import requests
from a2a.types import a2a_pb2 as types
from a2a.types.a2a_pb2_grpc import A2AServiceStub
from a2a.utils.grpc_status import status_from_call
from google.rpc.error_details_pb2 import ErrorInfo

GRPC = ("--grpc-port", "0")
OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]


def address_of(server):
    return server.wait_until(lambda: re.search(r"gRPC is on (\S+)\.\n", server.log))[1]


def channel_to(server):
    return grpc.insecure_channel(address_of(server), OPTIONS)


def stub_of(server):
    return A2AServiceStub(channel_to(server))


def interfaces(url, **headers):
    card = requests.get(f"{url}/.well-known/agent-card.json", headers=headers, timeout=60).json()
    return [each for each in card["supportedInterfaces"] if each["protocolBinding"] == "GRPC"]


def sending(content="hi", skill=None, tenant=None, configuration=None, **ids):
    parts = [{"text": content}] if isinstance(content, str) else content
    message = types.Message(message_id=str(uuid.uuid4()), role="ROLE_USER", parts=parts, **ids)
    metadata = {"skillId": skill} if skill else None
    return types.SendMessageRequest(
        message=message, metadata=metadata, tenant=tenant, configuration=configuration
    )


def text(*events):
    artifacts = [artifact for event in events for artifact in event.task.artifacts]
    artifacts += [e.artifact_update.artifact for e in events if hasattr(e, "artifact_update")]
    return "".join(part.text for artifact in artifacts for part in artifact.parts)


def at_the_gate(stub, gate="gate"):
    """A stream of the lab's gated skill, which has given A and waits for its file."""
    stream = stub.SendStreamingMessage(sending(gate, "gated"))
    next(event for event in stream if text(event) == "A")
    return stream


@contextmanager
def refused(status, reason, words=""):
    with pytest.raises(grpc.RpcError) as raised:
        yield
    assert raised.value.code().name == status, raised.value
    assert words in raised.value.details()
    info = ErrorInfo()
    assert status_from_call(raised.value).details[0].Unpack(info)
    assert (info.reason, info.domain) == (reason, "a2a-protocol.org")
