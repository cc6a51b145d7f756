"""Files as people's programs really label them."""

import pytest

from support.replies import sending
from support.wire import file_part, said, text


@pytest.fixture
def send(make_agent):
    app = make_agent()

    def read(turn):
        return f"{turn.files[0].media_type}: {turn.files[0].text}"

    app.skill(id="table", input_modes=["text/csv"])(read)
    app.skill(id="prose", input_modes=["text/plain"])(read)
    app.skill(id="none")(read)
    client = app.test_client()
    return lambda part, skill: client.post("/message:send", json=sending([part], skill=skill)).json


@pytest.mark.parametrize(
    "label", ["application/vnd.ms-excel", "application/octet-stream", "application/csv", ""]
)
def test_the_name_decides_when_the_label_says_nothing(send, label):
    reply = send(file_part("4,6", "N.CSV", mediaType=label), "table")
    assert text(reply["task"]) == "text/csv: 4,6"


@pytest.mark.parametrize("label", [{}, {"mediaType": "application/octet-stream"}])
@pytest.mark.parametrize(
    "name", ["README", "notes.yaml", "a.toml", "a.json", "a.xml", "server.unheard-of", None]
)
def test_text_with_no_useful_label_is_text(send, name, label):
    assert text(send(file_part("héllo", name, **label), "prose")["task"]).endswith(": héllo")


@pytest.mark.parametrize(
    "url", ["data:text/csv,4%0A6", "data:text/csv;charset=utf-8;base64,NAo2", "DATA:text/csv,4\n6"]
)
def test_a_data_url_is_content(send, url):
    assert text(send({"url": url}, "table")["task"]) == "text/csv: 4\n6"


@pytest.mark.parametrize("url", ["data:text/csv;base64,é", "data:text/csv"])
def test_a_broken_data_url_is_named(send, url):
    assert "data: URL that is broken" in said(send({"url": url}, "table")["task"])


@pytest.mark.parametrize(
    ("part", "skill", "advice"),
    [
        (file_part("a", "a.txt"), "none", "takes no files"),
        (file_part(b"PK", "a.xls"), "table", "Save it as CSV"),
        (file_part(b"%PDF", "a.pdf"), "prose", "Save it as plain text"),
        (file_part(b"\0\1", "program"), "prose", "application/octet-stream"),
        (file_part("a", "a.csv", mediaType="image/png"), "table", "image/png"),
    ],
)
def test_a_file_that_is_not_taken_gets_plain_advice(send, part, skill, advice):
    assert advice in send(part, skill)["error"]["message"]
