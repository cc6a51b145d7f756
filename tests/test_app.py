"""An agent added to a Flask app that has a life of its own."""

import logging
import os
import runpy
import threading
from pathlib import Path

import pytest
from flask import Blueprint, Flask, Response, abort, current_app, request, url_for
from flask.json.provider import DefaultJSONProvider
from flask_wtf import CSRFProtect

from flask_a2a import A2A
from flask_a2a.testing import connect
from support.pages import example
from support.replies import rpc, sending
from support.servers import eventually
from support.wire import LocalCaller, text

PREFIX = "/agents/support"
CARD = "/.well-known/agent-card.json"


@pytest.fixture
def make_a2a():
    made = []

    def make(name="Support", **options):
        made.append(A2A(name, **options))
        made[-1].skill(id="where")(lambda turn: f"{name} in {current_app.name} for {turn.user}")
        return made[-1]

    yield make
    for a2a in made:
        a2a.close(0)


def host(name="site", **config):
    app = Flask(name)
    app.config.update(config)
    app.get("/login", endpoint="login")(lambda: "Log in")
    app.get("/boom", endpoint="boom")(lambda: 1 / 0)
    app.post("/upload", endpoint="upload")(lambda: str(len(request.data)))
    for handled in (Exception, 401, 404, 405, 413):
        app.register_error_handler(handled, lambda error: ("The site's own page", 418))
    return app


def answer(app, prefix=PREFIX, **options):
    return text(LocalCaller(app, path=prefix, **options).send("hi"))


def test_nothing_outside_the_prefix_changes(make_a2a):
    Path(".env").write_text("A2A_TOKENS=ada:secret\nTHEIRS=1\n")
    app, logger = host(), logging.getLogger("flask_a2a")

    def state():
        mapping = app.url_map.strict_slashes, app.url_map.merge_slashes
        return dict(app.config), dict(os.environ), mapping, [*logger.handlers], logger.level

    before = state()
    make_a2a(max_body_bytes=1000, cors_origins="https://a.example").init_app(app, PREFIX)
    client = app.test_client()
    assert state() == before and type(app.json) is DefaultJSONProvider
    login = client.get("/login", headers={"Origin": "https://other.example"})
    assert (login.text, "Vary" in login.headers) == ("Log in", False)
    assert client.post("/upload", data="x" * 5000).text == "5000"
    for path in ("/boom", "/", CARD, f"{PREFIX}ers"):
        assert client.get(path).text == "The site's own page"
    assert client.post(PREFIX).status_code == 401


def test_the_hosts_error_handlers_do_not_swallow_the_protocols_errors(make_a2a):
    app = host(MAX_CONTENT_LENGTH=10)
    make_a2a(max_body_bytes=1000).init_app(app, PREFIX)
    client = app.test_client()
    assert rpc(client, "GetTask", {"id": "x"}, path=PREFIX).json["error"]["code"] == -32001
    replies = [
        client.get(f"{PREFIX}/tasks/x"),
        client.get(f"{PREFIX}/nowhere"),
        client.put(f"{PREFIX}/tasks"),
        client.post(f"{PREFIX}/message:send", data="x" * 2000),
    ]
    assert [reply.json["error"]["code"] for reply in replies] == [404, 404, 405, 413]


@pytest.mark.parametrize("given", [PREFIX, f"{PREFIX}/", PREFIX[1:]])
def test_the_card_names_the_prefix_and_can_be_at_the_root_too(make_a2a, given):
    app = host()
    make_a2a().init_app(app, url_prefix=given, root_card=True)
    for path in (CARD, PREFIX + CARD, "/.well-known/agent.json"):
        assert app.test_client().get(path).json["url"] == f"http://localhost{PREFIX}"
    assert answer(app) == answer(app, f"{PREFIX}/") == "Support in site for None"


@pytest.mark.parametrize(
    ("public", "prefix", "url"),
    [
        ("https://shop.example", PREFIX, f"https://shop.example{PREFIX}"),
        (f"https://shop.example{PREFIX}/", PREFIX, f"https://shop.example{PREFIX}"),
        ("http://support", "/support", "http://support/support"),  # A host name is no prefix.
    ],
)
def test_the_public_url_is_the_sites_or_the_agents(make_a2a, public, prefix, url):
    app = host(A2A_PUBLIC_URL=public)
    make_a2a().init_app(app, prefix)
    assert app.test_client().get(prefix + CARD).json["url"] == url


def test_none_is_no_prefix_as_for_a_blueprint(make_a2a):
    make_a2a().init_app(app := host(), url_prefix=None)
    assert answer(app, "/") == "Support in site for None"


def test_several_agents_fit_in_one_app_and_one_in_several_apps(make_a2a):
    one, other, support = host("one"), host("other", A2A_TOKENS="ada:secret"), make_a2a()
    support.init_app(one, PREFIX)
    support.init_app(other, "/v1.2")
    make_a2a("Sales").init_app(one, "/sales")
    assert answer(one) == "Support in one for None"
    assert answer(one, "/sales") == "Sales in one for None"
    assert answer(other, "/v1.2", headers={"X-API-Key": "secret"}) == "Support in other for ada"
    task = one.test_client().post("/sales/message:send", json=sending()).json["task"]
    assert one.test_client().get(f"{PREFIX}/tasks/{task['id']}").status_code == 404


@pytest.mark.parametrize(
    ("name", "prefix", "cause"),
    [
        ("Sales", PREFIX, "another url_prefix"),
        ("Support", "/b", "share their tasks"),
        ("Sales", f"{PREFIX}/v1", f"needs the route POST {PREFIX}/v1/"),
        ("Sales", "/<tenant>/sales", "cannot hold a variable"),
    ],
)
def test_two_agents_that_would_collide_are_refused(make_a2a, name, prefix, cause):
    app = host()
    make_a2a().init_app(app, PREFIX)
    with pytest.raises(ValueError, match=cause):
        make_a2a(name).init_app(app, prefix)


def test_only_one_card_can_be_at_the_root(make_a2a):
    make_a2a().init_app(app := host(), PREFIX, root_card=True)
    with pytest.raises(ValueError, match=f"needs the route GET {CARD}"):
        make_a2a("Sales").init_app(app, "/sales", root_card=True)


def test_a_keyword_beats_the_config_which_beats_the_environment(make_a2a):
    os.environ |= {"A2A_KEEP_TASKS": "1", "A2A_MAX_STREAMS": "1", "A2A_MAX_WEBHOOKS": "1"}
    app = host(A2A_MAX_STREAMS=2, A2A_MAX_WEBHOOKS=2)
    make_a2a(max_webhooks=3).init_app(app, PREFIX)
    settings = app.extensions["flask_a2a"][PREFIX].settings
    assert (settings.keep_tasks, settings.max_streams, settings.max_webhooks) == (1, 2, 3)


def test_the_shop_in_the_docs_works(tmp_path):
    source = example("shop.py")
    Path("shop.py").write_text(source)
    os.environ["FLASK_SECRET_KEY"] = "test"
    os.environ["FLASK_SQLALCHEMY_DATABASE_URI"] = f"sqlite:///{tmp_path}/shop.db"
    shop = runpy.run_path("shop.py")
    app, db = shop["create_app"](), shop["db"]
    with app.app_context():
        db.create_all()
        db.session.add_all([shop["User"](id=1), shop["Order"](user_id=1, item="A kettle")])
        db.session.commit()
    client = app.test_client()
    assert client.post(f"{PREFIX}/message:send", json=sending()).status_code == 401
    with client.session_transaction() as session:
        session["_user_id"] = "1"
    assert text(client.post(f"{PREFIX}/message:send", json=sending()).json["task"]) == "A kettle"
    with connect(app, PREFIX, user="2") as agent:
        assert agent.send("hi").text == "You have no orders."
    shop["support"].close()


def test_csrf_protection_refuses_a_post_and_does_not_crash(make_agent):
    app = make_agent()
    app.secret_key = "test"
    CSRFProtect(app)
    reply = app.test_client().post("/message:send", json=sending())
    assert (reply.status_code, "CSRF" in reply.json["error"]["message"]) == (400, True)


@pytest.mark.parametrize("name", ["home", "about", "rest", "jsonrpc", "a2a"])
def test_an_authors_blueprint_may_have_any_usual_name(make_agent, name):
    app, blueprint = make_agent(tokens="ada:secret"), Blueprint(name, __name__)
    blueprint.get("/mine", endpoint="page")(lambda: url_for(".page"))
    app.register_blueprint(blueprint)
    assert app.test_client().get("/mine").status_code == 401
    assert app.test_client().get("/mine", headers={"X-API-Key": "secret"}).text == "/mine"


def test_an_exception_in_an_authors_route_gets_flasks_own_handling(make_agent):
    app = make_agent()
    app.get("/boom", endpoint="boom")(lambda: 1 / 0)
    app.get("/no", endpoint="no")(lambda: abort(403))
    client = app.test_client()
    replies = [client.get(path) for path in ("/boom", "/no")]
    assert [(each.status_code, each.mimetype) for each in replies] == [
        (500, "text/html"),
        (403, "text/html"),
    ]
    app.debug = True
    with pytest.raises(ZeroDivisionError):
        client.get("/boom")


def test_an_agent_takes_flasks_own_keywords(make_agent):
    assert make_agent(template_folder="pages").template_folder == "pages"


def test_closing_ends_the_threads_and_closes_the_database(make_agent):
    before = set(threading.enumerate())
    app = make_agent(push_hosts="127.0.0.1")
    app.skill(id="echo")(lambda turn: turn.text)
    task = LocalCaller(app).send("hi")
    assert set(threading.enumerate()) - before and Path("a2a-tasks.db-wal").exists()
    app.close()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert not Path("a2a-tasks.db-wal").exists()  # SQLite deletes it with the last connection.
    assert LocalCaller(app).get(task["id"]) == task


def test_a_stream_that_is_behind_at_the_close_ends_with_an_error(make_agent):
    app = make_agent()
    app.skill(id="spell")(lambda turn: iter([{"not": "a chunk"}] * 100))
    reply = app.test_client().post("/message:stream", json=sending())
    app.close()
    assert reply.text.count("waiting") == 0 and "shutting down" in reply.text


def test_the_hosts_hooks_neither_leak_a_stream_nor_hide_a_lost_body(make_a2a):
    app = host()
    app.before_request(lambda: request.form.get("csrf_token"))
    app.after_request(lambda reply: Response(reply.response, reply.status, reply.headers))
    make_a2a(max_streams=1).init_app(app, PREFIX)
    for _ in range(3):
        with app.test_client().post(f"{PREFIX}/message:stream", json=sending()) as reply:
            assert "TASK_STATE_COMPLETED" in reply.text
        del reply
    as_curl = {"data": "{}=", "content_type": "application/x-www-form-urlencoded"}
    assert "Content-Type: application/json" in app.test_client().post(PREFIX, **as_curl).text


@pytest.mark.parametrize("saved", ["A2A_TOKENS=\n  ada:secret\n", "S b\nA2A_TOKENS=ada:x${S}\n"])
def test_a_broken_env_file_with_our_settings_stops_the_start(make_a2a, saved):
    Path(".env").write_text(saved)
    with pytest.raises(ValueError, match="write it as NAME=value"):
        make_a2a().init_app(host(), PREFIX)


@pytest.mark.parametrize("is_added_first", [True, False])
@pytest.mark.parametrize(
    ("verb", "path", "options"),
    [
        ("GET", "/", {}),
        ("POST", "/tasks/", {}),
        ("GET", "/health", {}),
        ("GET", "/tasks/<uuid:number>", {}),
        ("GET", f"{PREFIX}/health", {"url_prefix": PREFIX}),
        ("GET", CARD, {"url_prefix": PREFIX, "root_card": True}),
    ],
)
def test_a_clash_with_a_route_of_the_app_raises(make_a2a, verb, path, options, is_added_first):
    app, pages = host(), Blueprint("pages", __name__)
    pages.add_url_rule(path, "own", lambda: "The site's own", methods=[verb])
    steps = [lambda: make_a2a().init_app(app, **options), lambda: app.register_blueprint(pages)]
    steps.pop(is_added_first)()
    with pytest.raises(ValueError, match=f"{verb} {path}, which 'pages.own' has too.*url_prefix"):
        steps[0]()


def test_routes_that_do_not_clash_are_served_beside_an_agent_at_the_root(make_a2a):
    app = host()
    make_a2a().init_app(app)
    app.put("/health", endpoint="put")(lambda: "The site's own")
    assert app.test_client().put("/health").text == "The site's own"
    assert answer(app, "/") == "Support in site for None"
