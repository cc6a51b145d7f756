"""Credentials: where they go and where they never do. `auth=` is tried with real OAuth."""

import gc
import secrets
import threading
import traceback

import pytest
import requests
from flask import Flask, request
from requests_oauth2client import BearerToken, OAuth2Client, OAuth2ClientCredentialsAuth

from flask_a2a import InputRequired, RemoteError, Team, Unauthorized, Unreachable, discover
from support.scripted import CARD_PATH, Raw, error, in_turn, task
from support.servers import eventually, free_port

SECRET = "the-clients-secret"


class Hotel:
    """An agent that wants a token, and the endpoint that gives one."""

    def __init__(self, make_agent, listen):
        self.valid, self.gate = set(), threading.Event()
        agent, issuer = make_agent("Hotel", auth_callback=self.user), Flask(__name__)
        agent.skill(self.book)
        issuer.post("/token")(self.issue)
        self.url, self.issuer = listen(agent), listen(issuer)

    def book(self, turn):
        if turn.history:
            return f"Booked {turn.text} for {turn.user}"
        while not self.gate.is_set():
            turn.sleep(0.01)
        raise InputRequired("How many nights?")

    def user(self, request):
        return (
            "ada" if request.authorization and request.authorization.token in self.valid else None
        )

    def issue(self):
        if request.form["client_secret"] != SECRET:
            words = f"{request.form['client_secret']} is wrong."
            return {"error": "invalid_client", "error_description": words}, 401
        self.valid.add(token := secrets.token_hex())
        return {"access_token": token, "token_type": "Bearer", "expires_in": 600}

    def expire(self, auth):
        auth.token = BearerToken(auth.token.access_token, expires_in=-1)
        self.valid.clear()

    def auth(self, secret=SECRET):
        client = OAuth2Client(f"{self.issuer}/token", auth=("ada", secret), testing=True)
        return OAuth2ClientCredentialsAuth(client)


@pytest.fixture
def hotel(make_agent, listen):
    return Hotel(make_agent, listen)


def test_a_token_that_expires_during_a_task_is_renewed_for_its_polls_and_its_answer(hotel):
    auth = hotel.auth()
    agent = Team().discover(hotel.url, auth=auth)
    updates = agent.poll(started := agent.send("Tokyo", wait=False))
    assert next(updates).state in ("submitted", "working")
    first_token = auth.token.access_token

    hotel.expire(auth)
    hotel.gate.set()
    assert list(updates)[-1].message == "How many nights?"
    with pytest.raises(Unauthorized):
        discover(hotel.url, bearer=first_token).get(started)

    hotel.expire(auth)
    assert list(agent.stream("3 nights", task=started))[-1].task.text == "Booked 3 nights for ada"


def test_a_cancel_that_is_passed_on_gets_a_fresh_token(hotel, agent_of):
    auth = hotel.auth()
    parent = agent_of(lambda turn: discover(hotel.url, auth=auth).ask(turn, turn.text).text)
    hotel.gate.set()
    asked = parent.send("Tokyo")
    hotel.expire(auth)
    gc.collect()  # The agent that asked is gone, so its credentials have to be found again.
    parent.cancel(asked)
    child = discover(hotel.url, auth=hotel.auth())
    eventually(lambda: child.list(state="canceled"))


def test_a_message_that_is_sent_again_has_the_token(hotel, scripted):
    server = scripted(SendMessage=in_turn(Raw(status=None), task("COMPLETED", "yes")))
    key = {"uri": "urn:flask-a2a:idempotency-key:1", "params": {"everySkill": True}}
    server.card["capabilities"]["extensions"] = [key]
    assert discover(server.url, auth=hotel.auth()).send("hi").text == "yes"
    assert [each["Authorization"][7:] in hotel.valid for each in server.headers] == [True] * 3


def test_an_auth_that_answers_a_401_in_a_hook_works(scripted):
    challenge = Raw(status=401, headers={"WWW-Authenticate": 'Digest realm="a", nonce="n"'})
    server = scripted(SendMessage=in_turn(challenge, task("COMPLETED", "yes")))
    auth = requests.auth.HTTPDigestAuth("ada", SECRET)
    assert discover(server.url, auth=auth).send("hi").text == "yes"
    assert server.headers[-1]["Authorization"].startswith('Digest username="ada"')

    server.replies["SendMessage"] = in_turn(challenge, Raw(status=None))
    with pytest.raises(Unreachable):  # It is not the auth that failed.
        discover(server.url, auth=auth).send("hi")


def with_hook(hook):
    def auth(request):
        request.register_hook("response", hook)
        return request

    return auth


def test_a_hook_may_read_the_body(scripted):
    server, bodies = scripted(SendMessage=task("COMPLETED", "yes")), []
    auth = with_hook(lambda response, **_: bodies.append(response.json()))
    assert (discover(server.url, auth=auth).send("hi").text, len(bodies)) == ("yes", 2)


def test_a_pair_is_a_name_and_a_password(scripted):
    discover((server := scripted()).url, auth=("a", "b"))
    assert server.headers[0]["Authorization"] == "Basic YTpi"


def broken_header(request):
    request.headers["Authorization"] = f"Bearer {SECRET}\n"
    return request


@pytest.mark.parametrize("fault", ["InvalidClient", "ConnectionError", "KeyError", "InvalidHeader"])
def test_an_auth_that_fails_is_named_without_its_secrets(hotel, fault):
    if fault == "ConnectionError":
        hotel.issuer = f"http://127.0.0.1:{free_port()}/{SECRET}"
    auths = {"KeyError": with_hook(lambda *_, **__: {}[SECRET]), "InvalidHeader": broken_header}
    auth = auths.get(fault) or hotel.auth(f"not-{SECRET}")
    with pytest.raises(
        Unauthorized, match=f"auth object for {hotel.url} failed.*{fault}"
    ) as raised:
        discover(hotel.url, auth=auth)
    assert SECRET not in "".join(traceback.format_exception(raised.value))
    assert type(raised.value.__context__).__name__ == fault


def test_a_poll_outlasts_a_token_server_that_is_down_for_a_moment(scripted):
    faults = []

    def auth(request):
        if faults:
            raise faults.pop()
        return request

    agent = discover(scripted(GetTask=task("COMPLETED", "Done")).url, auth=auth)
    faults += [requests.ConnectionError(), requests.Timeout()]
    assert ([*agent.poll("t")][-1].task.text, faults) == ("Done", [])


def test_a_token_that_the_agent_quotes_is_hidden(hotel, scripted):
    server = scripted(
        SendMessage=lambda: error(-32000, f"No {server.headers[-1]['Authorization']}")
    )
    with pytest.raises(RemoteError, match=r"No Bearer …$"):
        discover(server.url, auth=hotel.auth()).send("hi")


@pytest.mark.parametrize("options", [{"auth": ("a", "b"), "bearer": "c"}, {"auth": "a-token"}])
def test_an_auth_beside_a_bearer_or_of_another_type_is_refused(scripted, options):
    with pytest.raises(ValueError, match="either a token as bearer, or an auth object"):
        discover((server := scripted()).url, **options)
    assert server.asked == []


def test_credentials_are_sent_and_netrc_does_not_replace_them(
    lab_agent, listen, tmp_path, monkeypatch
):
    url = listen(lab_agent(tokens="ada:a-long-enough-secret"))
    (tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for kind in "bearer", "api_key":
        assert discover(url, **{kind: "a-long-enough-secret\n"}).send("hi").text == "hi"
    with pytest.raises(Unauthorized):
        discover(url, bearer="wrong").send("hi")


def test_an_api_key_goes_in_the_header_that_the_card_names(scripted):
    server = scripted(SendMessage=task())
    scheme = {"apiKeySecurityScheme": {"location": "header", "name": "Their-Key"}}
    server.card["securitySchemes"] = {"key": scheme}
    discover(server.url, api_key="s").send("hi")
    assert server.headers[-1]["Their-Key"] == "s"


@pytest.mark.parametrize(
    "secret", [{"bearer": "s"}, {"api_key": "s"}, {"headers": {"Key": "s"}}, {"auth": ("a", "s")}]
)
@pytest.mark.parametrize("pointer", ["card", "card redirect", "call redirect"])
def test_credentials_never_go_to_another_origin(scripted, secret, pointer):
    first, other = scripted(), scripted(SendMessage=task("COMPLETED", "yes"))
    first.replies |= {
        "card": {CARD_PATH: other.card},
        "card redirect": {CARD_PATH: Raw(status=302, headers={"Location": other.url + CARD_PATH})},
        "call redirect": {"SendMessage": Raw(status=307, headers={"Location": other.url})},
    }[pointer]
    with pytest.raises(Unauthorized, match=f"another origin.*{other.url}"):
        discover(first.url, **secret).send("hi")
    assert other.asked == []
    assert any(first.headers[-1][name] for name in ("Authorization", "X-API-Key", "Key"))
    assert discover(first.url).send("hi").text == "yes"


@pytest.mark.parametrize("reply", [error(-32000, "Bad key s3cret."), {"s3cret": 1}])
def test_an_error_holds_no_credentials_and_no_query(scripted, reply):
    server = scripted(SendMessage=reply)
    with pytest.raises(RemoteError, match="…") as raised:
        discover(server.url, bearer="s3cret").send("hi")
    with pytest.raises(RemoteError, match="/nobody") as not_found:
        discover(f"{server.url}/nobody?key=s3cret")
    assert "s3cret" not in repr(raised.value) + repr(not_found.value)
