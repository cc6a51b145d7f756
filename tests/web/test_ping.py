"""GET /ping, as Bedrock AgentCore calls it."""

import requests

from support.servers import skip_on_windows


def test_ping_needs_no_credentials_and_fails_when_health_does(make_agent, tmp_path):
    skip_on_windows("way to delete an open file")
    client = make_agent(tokens="alice:secret").test_client()
    reply = client.get("/ping")
    assert (reply.status_code, reply.json) == (200, {"status": "Healthy"})
    (tmp_path / "a2a-tasks.db").unlink()
    assert client.get("/health").status_code == client.get("/ping").status_code == 503


def test_an_authors_own_ping_wins(make_agent):
    agent = make_agent()
    agent.get("/ping")(lambda: "pong")
    assert agent.test_client().get("/ping").text == "pong"


def test_several_agents_share_a_ping_at_the_root(site):
    assert requests.get(f"{site.url}/ping").json() == {"status": "Healthy"}
