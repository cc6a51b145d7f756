import base64

import pytest

from agent_tests.parts import data
from support.wire import VERSIONS, Caller, context_of, said, state, text


@pytest.fixture(scope="module")
def booking(site):
    return Caller(f"{site}/booking")


def converse(caller, *messages):
    task = {}
    for message in messages:
        assert state(task) in (None, "input-required")
        task = caller.send(message, task=task.get("id"))
    return task


@pytest.mark.parametrize("version", VERSIONS)
def test_it_asks_for_what_is_missing_and_then_books(site, version):
    caller = Caller(f"{site}/booking", version)
    asked = caller.send("A room in Tokyo")
    assert state(asked) == "input-required" and "How many nights" in said(asked)
    done = caller.send("3 nights", task=asked["id"])
    assert state(done) == "completed" and "Tokyo for 3 nights" in text(done)
    assert data(done).items() >= {"city": "Tokyo", "nights": 3, "real": False}.items()


def test_the_text_and_the_file_say_that_nothing_real_was_booked(booking):
    task = booking.send("One night in Oslo")
    file = task["artifacts"][0]["parts"][2]
    assert (file["filename"], file["mediaType"]) == ("confirmation.txt", "text/plain")
    for words in text(task), base64.b64decode(file["raw"]).decode():
        assert "nothing real" in words and data(task)["reference"] in words


@pytest.mark.parametrize(
    ("messages", "city", "nights"),
    [
        (["hello", "new  york", "two"], "New York", 2),
        (["A 3-night stay for 2 adults", "PARIS!"], "Paris", 3),
        (["A room for 2 in Rome", "４, please."], "Rome", 4),
        (["Rome tonight", "Sorry, Oslo,2 nights"], "Oslo", 2),
        (["A room in Rome", "a week"], "Rome", 7),
        (["2 nights", "Lisbon tonight"], "Lisbon", 2),
        ([[{"data": {"city": "tokyo"}}], [{"data": {"nights": 3.0}}]], "Tokyo", 3),
    ],
)
def test_answers_are_understood_as_people_give_them(booking, messages, city, nights):
    booked = data(converse(booking, *messages))
    assert (booked["city"], booked["nights"]) == (city, nights)


@pytest.mark.parametrize(
    "answer",
    [
        *["0 nights", "-3 nights", "2.5 nights", "31", "2 or 3 nights", "2-3 nights", "soon"],
        *["twenty one nights", "1 night, no, 2 nights", "a week and 2 nights", "1,003 nights"],
        *["half a week", "a week and a half", "a hundred and two nights", "not 3 nights"],
        [{"data": {"nights": True}}],
    ],
)
def test_an_unclear_number_of_nights_is_asked_for_again(booking, answer):
    task = converse(booking, "Tokyo", answer)
    assert state(task) == "input-required" and "How many nights in Tokyo" in said(task)


@pytest.mark.parametrize(
    "messages",
    [
        ["2 nights in Atlantis"],
        ["2 nights in Rome or Oslo"],
        ["Rome", "No, 2 nights in Atlantis"],
        ["2 nights, but not in Tokyo"],
        ["Rome", "2 nights, anywhere except Rome"],
    ],
)
def test_an_unknown_or_unclear_city_gets_the_list_of_cities(booking, messages):
    task = converse(booking, *messages)
    assert state(task) == "input-required" and "Berlin, Lisbon" in said(task)


def test_the_cause_comes_before_the_question(booking):
    assert said(converse(booking, "Madrid")).startswith(
        'I found no city that I know in "Madrid". Which city? '
    )
    assert said(converse(booking, "Tokyo", "99")) == (
        "I cannot book 99 nights. How many nights in Tokyo? Say 1 to 30."
    )


def test_an_answer_with_only_the_context_id_is_a_new_task_that_finds_the_city(booking):
    asked = booking.send("A room in Tokyo")
    done = booking.send("3 nights", context=context_of(asked))
    assert done["id"] != asked["id"] and "Tokyo for 3 nights" in text(done)
    assert "Which city" in said(booking.send("2 nights", context=context_of(asked)))


@pytest.mark.parametrize("bad", [[{"data": [1]}], "x" * 3000])
def test_a_bad_answer_loses_nothing(booking, bad):
    assert data(converse(booking, "Tokyo", bad, "3"))["city"] == "Tokyo"
