"""Each operation over gRPC, from the official SDK to a real `serve` with several agents."""

import asyncio
import re
import uuid
from pathlib import Path

import grpc
import pytest
import requests
from a2a.client import ClientCallContext, ClientConfig, create_client
from a2a.types import a2a_pb2 as types
from a2a.utils import errors
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from flask_a2a.client import discover
from support.grpc import (
    GRPC,
    OPTIONS,
    address_of,
    channel_to,
    interfaces,
    refused,
    sending,
    stub_of,
    text,
)
from support.servers import LAB, Server, slow
from support.wire import Caller

PROBE = Path(__file__).with_name("probe_agent.py")
NUMBERS = PROBE.with_name("numbers_agent.py")
ADA = [("authorization", "Bearer secret")]
AS_ADA = {"context": ClientCallContext(service_parameters=dict(ADA))}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "a2a.py").write_text("raise SystemExit('This is not the official package.')")
    settings = {"A2A_TOKENS": "ada:secret,bob:other", "A2A_PUSH_HOSTS": "127.0.0.1"}
    with Server(folder, LAB, PROBE, "echo", NUMBERS, *GRPC, **settings) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def stub(site):
    return stub_of(site)


@pytest.fixture
def with_client(site):
    """Runs a coroutine function with the official client, which has read an agent's card."""

    async def run(scenario, agent, streaming):
        config = ClientConfig(
            streaming=streaming,
            supported_protocol_bindings=["GRPC"],
            grpc_channel_factory=lambda url: grpc.aio.insecure_channel(url, OPTIONS),
        )
        patient = {"timeout": 60}
        url = f"{site.url}/{agent}"
        async with await create_client(url, config, resolver_http_kwargs=patient) as client:
            return await scenario(client)

    return lambda scenario, agent="lab", streaming=True: asyncio.run(
        run(scenario, agent, streaming)
    )


async def send(client, *arguments, **options):
    return [event async for event in client.send_message(sending(*arguments, **options), **AS_ADA)]


@pytest.mark.parametrize("streaming", [False, True])
def test_the_official_client_reaches_the_agent_whose_card_it_read(with_client, streaming):
    for agent, expected in {
        "lab": "héllo, 世界\u2028🙂",
        "echo": "Echo: héllo, 世界\u2028🙂",
    }.items():
        events = with_client(lambda client: send(client, "héllo, 世界\u2028🙂"), agent, streaming)
        assert text(*events) == expected
        assert (len(events) > 1) == streaming


def test_it_follows_answers_lists_and_cancels_a_task(with_client):
    async def scenario(client):
        context = str(uuid.uuid4())
        answered, canceled = [
            (await send(client, "Hello", "greet", context_id=context))[0].task.id for _ in range(2)
        ]
        subscription = client.subscribe(types.SubscribeToTaskRequest(id=answered), **AS_ADA)
        assert (await anext(subscription)).task.status.state == types.TASK_STATE_INPUT_REQUIRED
        assert text(*await send(client, "Ada", task_id=answered)) == "Hello, Ada"
        assert text(*[event async for event in subscription]) == "Hello, Ada"
        await client.cancel_task(types.CancelTaskRequest(id=canceled), **AS_ADA)
        task = await client.get_task(types.GetTaskRequest(id=answered), **AS_ADA)
        listing = types.ListTasksRequest(
            context_id=context,
            status=types.TASK_STATE_CANCELED,
            status_timestamp_after=task.status.timestamp,
        )
        assert [each.id for each in (await client.list_tasks(listing, **AS_ADA)).tasks] == [
            canceled
        ]
        assert (await send(client, "hi", "direct"))[0].message.parts[0].text == "Direct: hi"

    with_client(scenario)


def test_it_manages_webhooks(with_client, site):
    async def scenario(client):
        ids = {"task_id": (await send(client))[0].task.id, "id": "mine"}
        config = types.TaskPushNotificationConfig(url=f"{site.url}/unused", token="t0ken", **ids)
        assert await client.create_task_push_notification_config(config, **AS_ADA) == config
        getting = types.GetTaskPushNotificationConfigRequest(**ids)
        assert await client.get_task_push_notification_config(getting, **AS_ADA) == config
        listing = types.ListTaskPushNotificationConfigsRequest(task_id=ids["task_id"])
        listed = await client.list_task_push_notification_configs(listing, **AS_ADA)
        assert listed.configs == [config]
        deleting = types.DeleteTaskPushNotificationConfigRequest(**ids)
        await client.delete_task_push_notification_config(deleting, **AS_ADA)
        assert not (await client.list_task_push_notification_configs(listing, **AS_ADA)).configs

    with_client(scenario)


def test_it_gets_the_extended_card_less_the_fields_that_protobuf_lacks(with_client, site):
    request = types.GetExtendedAgentCardRequest()
    card = with_client(lambda client: client.get_extended_agent_card(request, **AS_ADA), "probe")
    assert "user" in [skill.id for skill in card.skills]
    assert card.supported_interfaces[-1].url == address_of(site)
    assert card.security_schemes["bearer"].http_auth_security_scheme.scheme == "bearer"


def test_it_raises_its_own_error_for_each_refusal(with_client):
    async def scenario(client):
        done = (await send(client))[0].task.id
        with pytest.raises(errors.TaskNotFoundError):
            await client.get_task(types.GetTaskRequest(id="nothing"), **AS_ADA)
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(types.CancelTaskRequest(id=done), **AS_ADA)
        with pytest.raises(errors.UnsupportedOperationError):
            await send(client, "again", task_id=done)
        with pytest.raises(errors.InvalidParamsError, match="no skill"):
            await send(client, "hi", "nothing")

    with_client(scenario)


def test_credentials_and_tasks_are_those_of_http(stub, site):
    request = sending(tenant="lab")
    for wrong in ([], [("authorization", "Bearer wrong")]):
        with refused("UNAUTHENTICATED", "UNAUTHENTICATED"):
            stub.SendMessage(request, metadata=wrong)
        with refused("UNAUTHENTICATED", "UNAUTHENTICATED"):
            next(stub.SendStreamingMessage(request, metadata=wrong))
    task_id = stub.SendMessage(request, metadata=[("x-api-key", "secret")]).task.id
    assert Caller(f"{site.url}/lab", headers=dict(ADA)).get(task_id)["id"] == task_id
    with refused("NOT_FOUND", "TASK_NOT_FOUND"):
        getting = types.GetTaskRequest(id=task_id, tenant="lab")
        stub.GetTask(getting, metadata=[("x-api-key", "other")])


def test_metadata_becomes_headers_but_cannot_reframe_the_request(stub, site):
    trace = f"00-{'1' * 32}-{'2' * 16}-01"
    passed = {"idempotency-key": "k1", "traceparent": trace, "x-team": " red "}
    kept_back = {"trace-bin": b"\0\xff", "content-length": "1", "transfer-encoding": "chunked"}
    metadata = [*passed.items(), *kept_back.items(), ("a2a-extensions", "urn:test:polite,urn:x")]
    reply, call = stub.SendMessage.with_call(sending("hi", "user", "probe"), metadata=metadata)
    assert text(reply) == f"k1|{trace}|red|{site.url.removeprefix('http://')}|application/json"
    assert dict(call.initial_metadata())["a2a-extensions"] == "urn:test:polite"


def test_a_version_that_is_not_served_is_refused(stub):
    with refused("FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"):
        stub.SendMessage(sending(tenant="lab"), metadata=[*ADA, ("a2a-version", "9.0")])


@pytest.mark.parametrize("tenant", ["", "nobody", "lab/tasks", "../lab"])
def test_a_call_that_names_no_agent_is_told_the_tenants(stub, tenant):
    with refused("NOT_FOUND", "NO_SUCH_ROUTE", "'lab', 'probe', 'echo', 'numbers'"):
        stub.SendMessage(sending(tenant=tenant), metadata=ADA)


def test_a_whole_number_reaches_the_skill_as_an_int(stub):
    request, values = sending([{}], tenant="probe"), [42, {"n": 1 - 2**53}, 0.5, 1e300, "1.0", None]
    request.message.parts[0].data.list_value.extend(values)
    assert text(stub.SendMessage(request)) == repr(values)


@pytest.mark.parametrize("number", [1234567890123456789, -(2**53 + 1), 10**18 + 1, 2**128 - 1])
def test_a_number_that_may_have_been_rounded_is_refused(stub, number):
    in_data, in_metadata = sending([{}], tenant="probe"), sending(tenant="probe")
    in_data.message.parts[0].data.list_value.extend([{"n": number}])
    in_metadata.metadata["n"] = number
    for request in in_data, in_metadata:
        with refused("INVALID_ARGUMENT", "INVALID_PARAMS", "Send it as a string"):
            stub.SendMessage(request)


def test_a_reply_that_would_be_rounded_is_an_error_that_names_its_task(stub, site):
    over_json_rpc, tenant = discover(f"{site.url}/numbers", bearer="secret"), {"tenant": "numbers"}
    assert not stub.ListTasks(types.ListTasksRequest(**tenant), metadata=ADA).tasks
    [artifact] = stub.SendMessage(sending(str(2**60), **tenant), metadata=ADA).task.artifacts
    assert artifact.parts[-1].data.struct_value["numbers"][0] == 2**60
    too_long = sending("1234567890123456789", **tenant)
    listing = types.ListTasksRequest(include_artifacts=True, **tenant)

    def getting():
        return types.GetTaskRequest(id=over_json_rpc.list()[0].id, **tenant)

    for call in (
        lambda: stub.SendMessage(too_long, metadata=ADA),
        lambda: list(stub.SendStreamingMessage(too_long, metadata=ADA)),
        lambda: stub.GetTask(getting(), metadata=ADA),
        lambda: stub.ListTasks(listing, metadata=ADA),
    ):
        with pytest.raises(grpc.RpcError) as raised:
            call()
        task_id = re.search(r"get the task (\S+) over JSON-RPC", raised.value.details())[1]
        assert over_json_rpc.get(task_id).data == {"numbers": [1234567890123456789]}


def test_empty_parts_and_a_history_length_of_0_are_not_taken_for_absent(stub):
    parts = [{"text": ""}, {"data": {"null_value": 0}}, {"raw": b"", "filename": "empty.bin"}]
    request = sending(parts, "mirror", "lab")
    task = stub.SendMessage(request, metadata=ADA).task
    assert task.history[0].parts == request.message.parts
    getting = types.GetTaskRequest(id=task.id, tenant="lab", history_length=0)
    assert not stub.GetTask(getting, metadata=ADA).history


def test_a_request_that_json_cannot_hold_is_refused(stub, site):
    with refused("INVALID_ARGUMENT", "INVALID_PARAMS", "NaN"):
        stub.SendMessage(sending([{"data": {"number_value": float("nan")}}], tenant="probe"))
    with refused("INVALID_ARGUMENT", "INVALID_PARAMS", "not a valid GetTaskRequest"):
        channel_to(site).unary_unary("/lf.a2a.v1.A2AService/GetTask")(b"\xff\xff")
    with refused("INVALID_ARGUMENT", "INVALID_PARAMS", "message is required"):
        stub.SendMessage(types.SendMessageRequest(tenant="probe"))


def test_a_reply_that_protobuf_cannot_hold_names_the_other_way(stub):
    with refused("INTERNAL", "INTERNAL_ERROR", "over JSON-RPC"):
        stub.SendMessage(sending("hi", "huge", "probe"))


def test_a_long_error_is_cut_to_what_a_client_accepts(stub):
    with refused("INTERNAL", "INTERNAL_ERROR", "世界世界"):
        stub.SendMessage(sending("hi", "wordy", "probe"))


def test_an_answer_from_the_app_around_the_agent_keeps_its_meaning(stub):
    with refused("UNAUTHENTICATED", "UNAUTHENTICATED", "HTTP 401"):
        stub.SendMessage(sending(tenant="probe"), metadata=[("x-login", "401")])
    with refused("INTERNAL", "INTERNAL_ERROR", "HTTP 200"):
        stub.SendMessage(sending(tenant="probe"), metadata=[("x-login", "200")])


@pytest.mark.external
def test_a_file_beyond_the_usual_4_mib_goes_there_and_back(stub):
    content = bytes(range(256)) * 20_000
    request = sending([{"raw": content, "filename": "a.bin"}], "mirror", "lab")
    task = stub.SendMessage(request, metadata=ADA).task
    events = stub.SendStreamingMessage(request, metadata=ADA)
    for artifacts in (task.artifacts, [event.artifact_update.artifact for event in events]):
        assert [part.raw for each in artifacts for part in each.parts if part.raw] == [content]


@pytest.mark.parametrize("size", [10_000, *slow(10_000_000)])
def test_each_agent_keeps_its_own_limit_on_size(stub, size):
    with refused("RESOURCE_EXHAUSTED", "TOO_LARGE", "A2A_MAX_BODY_BYTES"):
        stub.SendMessage(sending("x" * size, tenant="probe"))


def test_a_large_message_without_credentials_hears_why_it_was_refused(stub):
    with refused("UNAUTHENTICATED", "UNAUTHENTICATED"):
        stub.SendMessage(sending("x" * 10_000_000, tenant="lab"))


def test_a_message_beyond_every_agents_limit_is_not_read(stub):
    with pytest.raises(grpc.RpcError, match=f"larger than max.*{16 * 2**20}"):
        stub.SendMessage(sending("x" * 16 * 2**20, tenant="lab"))


def test_reflection_describes_the_service(site):
    database = ProtoReflectionDescriptorDatabase(channel_to(site))
    [service] = database.get_services()
    assert len(database.FindFileContainingSymbol(service).service[0].method) == 11


def test_the_card_names_the_host_that_was_asked_and_the_agents_tenant(site):
    port = address_of(site).rpartition(":")[2]
    listed = {"protocolBinding": "GRPC", "protocolVersion": "1.0", "tenant": "echo"}
    for host in ("localhost", "[::1]"):
        found = interfaces(f"{site.url}/echo", Host=f"{host}:8000")
        assert found == [listed | {"url": f"{host}:{port}"}]


def test_callers_without_grpc_are_not_put_off_by_it(site, run):
    url = f"{site.url}/echo"
    for version in (None, "0.3"):
        assert discover(url, bearer="secret", version=version).send("hi").text == "Echo: hi"
    checked = run("check", url, "--bearer", "secret")
    assert checked.returncode == 0, checked
    for page in (site.url, url):
        assert "<html" in requests.get(page, headers={"Accept": "text/html"}).text
