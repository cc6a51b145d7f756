import pytest

from ext.signing.cards import write_key


@pytest.fixture
def key(tmp_path):
    return write_key(tmp_path / "key.pem")
