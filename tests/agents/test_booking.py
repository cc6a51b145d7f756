import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.properties import seeded
from support.wire import VERSIONS, Caller, context_of, data, said, state, text

FORM = 'Write it as "3 nights in Tokyo", or a half of that.'


@pytest.fixture(scope="module")
def booking(site):
    return Caller(f"{site.url}/booking")


def converse(caller, *messages):
    task = {}
    for message in messages:
        assert state(task) in (None, "input-required")
        task = caller.send(message, task=task.get("id"))
    return task


@pytest.mark.parametrize("version", VERSIONS)
def test_it_asks_for_what_is_missing_and_then_books(site, version):
    caller = Caller(f"{site.url}/booking", version)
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
        (["A room for 3 nights", "PARIS!"], "Paris", 3),
        (["Book a room in Rome", "４, please."], "Rome", 4),
        (["Rome", "Oslo,2 nights"], "Oslo", 2),
        ([[{"text": "3 nights in Oslo"}, {"data": {"city": "Oslo", "nights": None}}]], "Oslo", 3),
        (["Two nights in Paris"], "Paris", 2),
        (["A room in Lisbon for 1 night."], "Lisbon", 1),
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
        *["A room for 2", "3 nights?"],
        [{"data": {"nights": True}}],
        [{"text": "2 nights"}, {"data": {"nights": 3}}],
        [{"data": {"city": "Tokyo for 3 nights"}}],
        [{"data": {"nights": 3, "rooms": 2}}],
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
        ["Cancel my 2 nights in Berlin"],
        ["How much is 2 nights in Oslo?"],
        ["3 nights in Madrid instead of Paris"],
        ["2 nights, but not in Tokyo"],
        ["2 nights", "anywhere except Rome"],
    ],
)
def test_a_message_that_does_not_fit_gets_the_list_of_cities(booking, messages):
    task = converse(booking, *messages)
    assert state(task) == "input-required" and "Berlin, Lisbon" in said(task)


def test_the_cause_comes_before_the_question(booking):
    assert said(converse(booking, "Madrid")).startswith(
        f"I did not understand 'Madrid'. {FORM} Which city? "
    )
    assert said(converse(booking, "Tokyo", "99")) == (
        f"I cannot book 99 nights. {FORM} How many nights in Tokyo? Say 1 to 30."
    )


def test_a_question_says_what_still_stands(booking):
    assert said(converse(booking, "5 nights", "2 nights in Madrid")).endswith("of nights is 5.")


def test_an_answer_with_only_the_context_id_is_a_new_task_that_finds_the_city(booking):
    asked = booking.send("A room in Tokyo")
    done = booking.send("3 nights", context=context_of(asked))
    assert done["id"] != asked["id"] and "Tokyo for 3 nights" in text(done)
    assert "Which city" in said(booking.send("2 nights", context=context_of(asked)))


def test_a_booking_goes_on_through_several_tasks_of_a_context(booking):
    context = context_of(booking.send("5 nights"))
    booking.send("Madrid", context=context)
    assert "Oslo for 5 nights" in text(booking.send("Oslo", context=context))


@pytest.mark.parametrize("city", ["A room in Tokyo", "Tokyo"])
def test_nothing_is_carried_over_from_a_canceled_booking(booking, city):
    canceled = booking.cancel(booking.send("A room for 5 nights")["id"])
    assert "How many nights" in said(booking.send(city, context=context_of(canceled)))


@pytest.mark.parametrize("bad", [[{"data": [1]}], "x" * 3000])
def test_a_bad_answer_loses_nothing(booking, bad):
    assert data(converse(booking, "Tokyo", bad, "3"))["city"] == "Tokyo"


CITIES = st.sampled_from(["Berlin", "New York", "Oslo", "Tokyo"])
FORMS = st.sampled_from(["{n} nights in {city}", "A room in {city} for {n} nights."])
STRAYS = st.sampled_from(["cancel", "not", "how much is", "or Rome", "2", "each", "for 4 people"])
briefly = settings(seeded, max_examples=30)


@briefly
@given(CITIES, st.integers(1, 30), FORMS, st.sampled_from([str, str.upper, str.lower]))
def test_any_message_that_fits_books_exactly_that(booking, city, nights, form, case):
    booked = data(booking.send(case(form.format(city=city, n=nights))))
    assert (booked["city"], booked["nights"]) == (city, nights)


@briefly
@given(CITIES, st.integers(1, 30), FORMS, STRAYS, st.integers(0, 8))
def test_with_a_stray_phrase_anywhere_none_of_it_counts(booking, city, nights, form, stray, place):
    words = form.format(city=city, n=nights).split()
    asked = converse(booking, "Paris", " ".join([*words[:place], stray, *words[place:]]))
    assert said(asked).startswith("I did not understand") and "nights in Paris?" in said(asked)
