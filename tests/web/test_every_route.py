"""One caller tries to reach another's tasks by each route and method in the app's own tables."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product

import pytest
import requests

from support.gunicorn import Gunicorn
from support.receiver import Receiver
from support.replies import rpc, sending
from support.servers import LAB, Server, free_port
from support.services import Nginx, bare_site, documented_site
from support.wire import VERSIONS, Caller, context_of, data, state, text

pytestmark = pytest.mark.external

SECRET = "only-for-ada"
GUESS = "task-001"  # Ada's name for a task, a context, a message, a key and a webhook.
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "A" * 22 + "==",
    "Sec-WebSocket-Version": "13",
}
ABOUT_NO_TASK = re.compile(
    r"GET /(|.*\.json|(a2a/)?health|ping|metrics|a2a/metadata|playground/<name>|static/.*)"
    r"|POST /playground/markdown|.*[cC]ard"
)


@dataclass
class Way:
    verb: str
    rule: str
    method: str | None = None  # Of JSON-RPC.
    is_websocket: bool = False

    def __str__(self):
        return f"{self.verb} {self.rule} {self.method or ''}".strip()


def every_way(app):
    methods = {name for each in app.mount.dialects.known.values() for name in each.method_names}
    for rule in app.url_map.iter_rules():
        choice = re.search(r"<any\((.*)\):\w+>", rule.rule)
        paths = (
            [rule.rule.replace(choice[0], each) for each in choice[1].split(", ")] if choice else []
        )
        for verb, path in product(rule.methods - {"HEAD", "OPTIONS"}, paths or [rule.rule]):
            is_jsonrpc = verb == "POST" and "-32601" in rpc(app.test_client(), "?", path=path).text
            for method in sorted(methods) if is_jsonrpc else [None]:
                yield Way(verb, path, method, rule.websocket)


def attempts(hook):
    """Params and headers that use the guess in each place where some version takes a name."""
    yield {}, {}
    names = dict.fromkeys(["id", "taskId", "pushNotificationConfigId"], GUESS)
    config = {"url": f"{hook}/other"}
    yield names | config | {"pushNotificationConfig": config}, {}
    yield {"contextId": GUESS}, {}
    for version in VERSIONS:
        yield sending(version=version, task=GUESS), {}
        yield sending(version=version, context=GUESS, skill="describe"), {}
    yield sending(), {"Idempotency-Key": GUESS}
    proto = {"messageId": "1", "role": "ROLE_USER", "content": [{"text": "hi"}], "taskId": GUESS}
    yield {"message": proto}, {}
    yield {"role": "user", "content": {"text": "hi"}, "conversation_id": GUESS}, {}


class Ada:
    """Has tasks under names that anyone can guess, as a local caller or an earlier release may."""

    def __init__(self, app, hook):
        self.client, self.hook = app.test_client(), hook
        running = sending("never", skill="gated", configuration={"returnImmediately": True})
        running["message"]["messageId"] = GUESS
        self.secrets = [SECRET, self.send(running)["id"]]
        self.secrets += [self.send(sending(), **{"Idempotency-Key": GUESS})["id"]]
        self.ask_again()

    def send(self, params, **headers):
        return self.client.post("/message:send", json=params, headers=headers).json["task"]

    def ask_again(self):
        rpc(self.client, "CancelTask", {"id": GUESS})
        asking = sending(SECRET, "0.1", skill="greet", task=GUESS, context=GUESS)
        assert state(rpc(self.client, "tasks/send", asking).json["result"]) == "input-required"
        webhook = {"taskId": GUESS, "id": GUESS, "url": self.hook, "token": SECRET}
        created = rpc(self.client, "CreateTaskPushNotificationConfig", webhook).json["result"]
        self.secrets.append(created["taskId"])
        self.as_she_left_it = self.waiting_task()

    def waiting_task(self):
        paths = (f"/tasks/{GUESS}", f"/tasks/{GUESS}/pushNotificationConfigs")
        return [self.client.get(path).text for path in paths]

    def is_reached_by(self, way, url, login):
        is_reached = self.is_shown_by(way, url, login) or self.waiting_task() != self.as_she_left_it
        if is_reached:
            self.ask_again()
        return is_reached

    def is_shown_by(self, way, url, login):
        path = re.sub(r"<[^>]+>", GUESS, way.rule)
        for params, headers in attempts(self.hook):
            envelope = {"jsonrpc": "2.0", "id": 1, "method": way.method or "?", "params": params}
            query = {name: value for name, value in params.items() if isinstance(value, str)}
            headers = headers | login | (HANDSHAKE if way.is_websocket else {})
            for body in [envelope] if way.method else [params, envelope]:
                sent = {"json": body} if way.verb == "POST" else {"params": query}
                with requests.request(
                    way.verb, url + path, headers=headers, stream=True, timeout=20, **sent
                ) as reply:
                    assert reply.status_code < 500, (way, reply.text)
                    if self.is_given_away_in(reply):
                        return True
        return False

    def is_given_away_in(self, reply):
        if reply.status_code == 101:
            return True
        signs = [*self.secrets, "Who are you?", ": waiting"]  # The last is from an open stream.
        lines = reply.iter_lines(chunk_size=None)
        return any(sign.encode() in line for line in lines for sign in signs)


@pytest.fixture
def settings(tmp_path):
    return {"A2A_DATABASE_URL": f"sqlite:///{tmp_path}/shared.db", "A2A_PUSH_HOSTS": "127.0.0.1"}


@pytest.fixture
def app(lab_client, settings):
    return lab_client(**settings).application


@pytest.fixture
def ada(app):
    with Receiver() as receiver:
        yield Ada(app, receiver.url)


@pytest.fixture
def deployed(request, tmp_path, settings):
    """Gives the agent's public URL. A host app is called directly, and the rest through nginx."""
    kind, port = request.param, free_port()
    url = f"http://127.0.0.1:{port}"
    with ExitStack() as stack:
        if kind == "host app":
            site = LAB.with_name("site_with_login.py")
            yield stack.enter_context(Server(tmp_path, site, **settings)).url + "/agent"
            return
        if kind == "gunicorn":
            flags = ["--threads", "8", "--pythonpath", LAB.parent, "lab_agent:app"]
            node = stack.enter_context(Gunicorn(tmp_path, *flags, **settings))
        else:
            public = {"A2A_PUBLIC_URL": "https://agents.example.com/lab"}
            node = stack.enter_context(Server(tmp_path, LAB, **settings, **public))
        site = bare_site(port, node.url)
        if kind == "the docs":
            site = documented_site(url := f"{url}/lab", [node.url, node.url])
        stack.enter_context(Nginx(site, port))
        yield url


def test_the_walk_reaches_a_task_by_every_way_if_the_caller_is_local(app, ada, serve, settings):
    """So a new route fails this test until the walk knows how to ask it for a task."""
    url = serve(LAB, **settings).url
    missed = [str(way) for way in every_way(app) if not ada.is_reached_by(way, url, {})]
    assert [way for way in missed if not ABOUT_NO_TASK.fullmatch(way)] == []


def talk(caller, greeting):
    """Runs a task and a conversation, and leaves one task waiting. Gives that task."""
    context = context_of(caller.send(greeting))
    asked = caller.send(greeting, skill="greet", context=context)
    assert text(caller.send("you", task=asked["id"])) == f"{greeting}, you"
    described = data(caller.send("?", skill="describe", context=context))
    said = [words for _, words in described["history"]]
    assert said == [greeting, greeting, greeting, "Who are you?", "you", f"{greeting}, you"]
    return caller.send(greeting, skill="greet", context=context)


@pytest.mark.parametrize("deployed", ["the docs", "gunicorn", "serve", "host app"], indirect=True)
def test_no_way_leads_one_caller_to_anothers_tasks(app, ada, deployed):
    hers, his = ({"Cookie": f"user={name}"} for name in ("ada", "bo"))
    waiting = []
    for version in VERSIONS:
        talk(Caller(deployed, version, his), "Hello")
        waiting += [talk(Caller(deployed, version, hers), SECRET)]
    ada.secrets += [name for task in waiting for name in (task["id"], context_of(task))]

    assert [str(way) for way in every_way(app) if ada.is_reached_by(way, deployed, his)] == []
    for version, task in zip(VERSIONS, waiting, strict=True):
        assert (
            text(Caller(deployed, version, hers).send("Ada", task=task["id"])) == f"{SECRET}, Ada"
        )
