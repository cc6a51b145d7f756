"""Valid requests, damaged at random from a fixed seed, on every route: no crash, no traceback."""

import json
import os
import random
import re
import socket
from collections import Counter
from urllib.parse import quote

import pytest
import requests

from flask_a2a.client.interface import DIALECTS
from support.deployments import STORES, deploy
from support.servers import skip_on_windows, slow
from support.wire import Caller

SEED = int(os.environ.get("FUZZ_SEED", 1))
TEXTS = ["", " ", "\x00", "a\r\nb", "%s ? '", "日本語🙂", "\ud800", "x" * 300, "-1", "1e999", "../"]
TEXTS += ["http://[", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.9999Z", "text", "data"]
VALUES = [*TEXTS, None, True, 0, -1, 1.5, 2**31, 2**70, [], {}, [[]], [None], [{}], {"": {}}]
HEADERS = ["A2A-Version", "A2A-Extensions", "Content-Type", "Accept", "Origin", "Authorization"]
HEADERS += ["X-Forwarded-Host", "X-Forwarded-Prefix", "If-None-Match", "If-Modified-Since", "Range"]
HEADERS += ["X-File-Base64"]
HEADER_VALUES = ["", "1.0", "0.3", "0.1", "é", "[", ";;=,", "x" * 3000, "text/html", "bytes=9-1"]
HEADER_VALUES += ["twice"]
QUERIES = ["pageSize", "pageToken", "status", "statusTimestampAfter", "historyLength", "contextId"]
CONTEXT = "a context that a stranger may name"
TOKEN = {"Authorization": "Bearer t0ken"}


@pytest.fixture(scope="module", params=[*STORES, *slow("stranger")])
def lab(request, tmp_path_factory, closed_port):
    """A user on each store, who gets further, and a stranger, who meets more checks."""
    receiver, is_stranger = f"127.0.0.1:{closed_port}", request.param == "stranger"
    settings = {"A2A_PUSH_HOSTS": receiver, "A2A_TRUST_PROXY": 1}
    settings |= {} if is_stranger else {"A2A_TOKENS": "ann:t0ken"}
    store = "sqlite" if is_stranger else request.param
    with deploy(store, tmp_path_factory.mktemp("lab"), servers=1, **settings) as lab:
        lab.credentials = {} if is_stranger else TOKEN
        lab.hook = {"id": "h", "url": f"http://{receiver}", "token": "t"}
        yield lab
        assert "Traceback" not in lab.log


def valid_params(version, task_id, hook):
    """Holds the fields of every method at once, since each ignores those that it does not know."""
    caller = Caller("", version)
    file = {"bytes": "aGk=", "name": "a.txt", "mimeType": "text/plain"}
    parts = [caller.part("text", "hi"), caller.part("data", {"a": 1})]
    parts += [{"raw": "aGk=", "filename": "a"} if version == "1.0" else caller.part("file", file)]
    hook = hook | {"authentication": {"scheme": "B", "schemes": ["B"], "credentials": "c"}}
    hooks = dict.fromkeys(["pushNotification", "pushNotificationConfig"], hook)
    options = hooks | {"taskPushNotificationConfig": hook, "historyLength": 1, "blocking": True}
    ids = {"id": task_id, "taskId": task_id, "pushNotificationConfigId": "h", "contextId": CONTEXT}
    listing = {"pageSize": 2, "pageToken": "", "statusTimestampAfter": "2020-01-01T00:00:00Z"}
    send = caller.params(parts, "mirror", context=CONTEXT, configuration=options, metadata={"a": 1})
    return hook | hooks | ids | listing | {"historyLength": 1} | send


def valid_proto_params(hook):
    """The same for 0.3's HTTP+JSON, whose bodies are not those of its JSON-RPC."""
    files = [{"fileWithBytes": "aGk=", "name": "a.txt"}, {"fileWithUri": "data:,hi"}]
    content = [{"text": "hi"}, {"data": {"data": {"a": 1}}}, *({"file": each} for each in files)]
    message = {"messageId": "1", "role": "ROLE_USER", "content": content, "contextId": CONTEXT}
    message |= {"metadata": {"skillId": "mirror"}, "extensions": ["e"], "referenceTaskIds": ["t"]}
    hook = hook | {"authentication": {"schemes": ["B"], "credentials": "c"}}
    options = {"pushNotification": hook, "historyLength": 1, "acceptedOutputModes": ["a/b"]}
    config = {"name": "tasks/t/pushNotificationConfigs/h", "pushNotificationConfig": hook}
    send = {"message": message, "configuration": options | {"blocking": True}, "metadata": {"a": 1}}
    return send | config | {"config": config, "configId": "h"}


def binding_of(rule):
    if rule.rule.startswith("/v1/"):
        return "rest 0.3"
    if rule.rule in ("/", "/tasks", "/a2a", "/a2a/v1/tasks"):
        return "jsonrpc"
    if rule.rule.startswith("/api/"):
        return "agentle"
    return "python_a2a" if re.search(r"/stream$|<any\(", rule.rule) else "rest"


def valid_body(rule, chance, task_id, hook):
    binding = binding_of(rule)
    if binding == "rest 0.3":
        return valid_proto_params(hook)
    version = chance.choice(list(DIALECTS)) if binding == "jsonrpc" else "0.1"
    params = valid_params("1.0" if binding == "rest" else version, task_id, hook)
    bare = {"content": {"type": "text", "text": "hi"}, "role": "user", "conversation_id": CONTEXT}
    if binding == "python_a2a" or chance.random() < 0.05:
        params = chance.choice([params, params | {"message": bare}, params | {"id": task_id}])
        if "stream" in rule.rule or chance.random() < 0.2:
            return bare
    elif binding != "jsonrpc":
        return params | chance.choice([{}, {"id": task_id}])
    method = chance.choice(list(DIALECTS[version].method_names))
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def damaged(body, chance):
    def places(holder):
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            if isinstance(holder[key], dict | list):
                yield from places(holder[key])

    root = json.loads(json.dumps([body]))
    for holder, key in chance.sample(list(places(root)), chance.randint(1, 3)):
        if isinstance(holder, dict) and chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = chance.choice(VALUES)
    text = json.dumps(root[0]).encode()
    cut = chance.randrange(len(text))
    return text[:cut] + chance.randbytes(2) if chance.random() < 0.05 else text


@pytest.mark.external
def test_damaged_requests_on_every_route_never_crash(lab, lab_agent):
    chance, statuses, accepted = random.Random(SEED), Counter(), Counter()
    task_id = Caller(lab.urls[0], headers=lab.credentials).send("hi")["id"]

    def in_url():
        return quote(chance.choice([*TEXTS, *[task_id] * 15]), safe="", errors="surrogatepass")

    def fill(variable):
        options = re.search(r"any\((.*)\)", variable[0])
        return chance.choice(options[1].split(", ")) if options else in_url()

    with requests.Session() as session:
        session.trust_env = False  # Looking for a proxy takes longer than a request.
        session.headers.update(lab.credentials)
        for rule in lab_agent().url_map.iter_rules():
            for _ in range(100 if "POST" in rule.methods else 20):
                method = chance.choice(sorted(rule.methods - {"HEAD", "OPTIONS"}))
                url = lab.urls[0] + re.sub("<[^>]+>", fill, rule.rule)
                headers = {chance.choice(HEADERS): chance.choice(HEADER_VALUES)}
                body = damaged(valid_body(rule, chance, task_id, lab.hook), chance)
                reply = session.request(
                    method,
                    f"{url}?{chance.choice(QUERIES)}={in_url()}" if method == "GET" else url,
                    data=body if method == "POST" else None,
                    headers=headers if chance.random() < 0.4 else {},
                    timeout=30,
                )
                sent = (method, reply.url, reply.request.headers, body, reply.text)
                assert reply.status_code < 500, sent
                assert not re.search("-32603|crashed|store is unavailable", reply.text), sent
                assert reply.ok or "json" in reply.headers["Content-Type"], sent
                statuses[reply.status_code, "error" in reply.text] += 1
                accepted[rule.rule] += reply.ok
    # Damage that never got past the first check would prove little.
    assert min(statuses[200, False], statuses[200, True], statuses[400, True]) > 100
    assert min(accepted["/v1/message:send"], accepted["/v1/message:stream"]) > 10


@pytest.mark.parametrize(
    "request_text",
    [
        "POST /message:send HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        "POST /message:send HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{}",
        "POST /message:send HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nbad\r\n\r\n",
        "POST /message:send HTTP/1.1\r\nContent-Length: 50\r\n\r\n{}",
        "POST /message:send HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        "GET /tasks/%ff%00\xff HTTP/1.1\r\n\r\n",
        "GET /tasks?pageSize=\xff HTTP/1.1\r\n\r\n",
        "GET /api/v1/notifications HTTP/1.1\r\n\r\n",
        "GET /api/v1/notifications HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        "GET /tasks HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    ],
)
def test_broken_http_is_the_callers_fault(lab, request_text):
    skip_on_windows("gunicorn")
    with socket.create_connection(("127.0.0.1", int(lab.urls[0].split(":")[2])), 30) as line:
        headers = {"Host": "localhost"} | lab.credentials
        lines = "".join(f"\r\n{name}: {value}" for name, value in headers.items())
        line.sendall(request_text.replace("\r\n", f"{lines}\r\n", 1).encode("latin-1"))
        line.shutdown(socket.SHUT_WR)
        assert re.match(rb"HTTP/1.1 4\d\d", line.recv(100))
