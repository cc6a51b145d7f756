import pytest

from ext.signing.cards import write_key


@pytest.fixture
def key(tmp_path):
    return write_key(tmp_path / "key.pem")


@pytest.fixture
def signer(make_agent, key):
    def make(**options):
        app = make_agent(**{"signing_key": key} | options)
        app.skill(id="echo")(lambda turn: turn.text)
        return app

    return make
