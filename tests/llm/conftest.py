import pytest

from flask_a2a.llm import Model


@pytest.fixture
def server(model_server, monkeypatch, tmp_path):
    # Each request to a model loads every trusted certificate, which is most of its cost here.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    return model_server


@pytest.fixture
def model(server):
    return Model(name="m1", base_url=server.url)


@pytest.fixture
def chat(agent_of, model):
    def make(*tools, **options):
        return agent_of(lambda turn: model.chat(turn, "Be kind.", tools, **options))

    return make
