import pytest

from flask_a2a import Message
from flask_a2a.samples.stays import read_stay


def message(content, task="1", role="ROLE_USER"):
    part = {"text" if isinstance(content, str) else "data": content}
    return Message.model_validate({"messageId": "1", "taskId": task, "role": role, "parts": [part]})


def converse(*contents):
    stay = {}
    for content in contents:
        stay, problem = read_stay(message(content), stay)
    return stay["city"], stay["nights"], problem


@pytest.mark.parametrize(
    ("contents", "city", "nights"),
    [
        (["Could you find me somewhere quiet in Paris for 3 nights?"], "Paris", 3),
        (["One room in Paris for 3 nights"], "Paris", 3),
        (["A room for two in Rome, 2 weeks"], "Rome", 14),
        (["Oslo, twelve nights, 2 adults"], "Oslo", 12),
        ([{"city": "Oslo", "nights": 3, "guests": 2.0, "rooms": 1}], "Oslo", 3),
        (["Tokyo", "I’d like to stay for 3 nights, thanks"], "Tokyo", 3),
        (["Tokyo", "actually in oslo, 3 nights"], "Oslo", 3),
        (["Tokyo", "Rome instead", "Three."], "Rome", 3),
        (["3 nights", "New York City"], "New York", 3),
        (["Tokyo", "soon", "99", "3"], "Tokyo", 3),
    ],
)
def test_a_clear_request_is_read(contents, city, nights):
    assert converse(*contents) == (city, nights, "")


@pytest.mark.parametrize(
    ("content", "number"),
    [
        ("Paris under $200 a night", "$200"),
        ("Paris, two hundred euros a night", "two hundred"),
        ("Two rooms in Paris for 3 nights", "Two"),
        ("A couple of rooms in Paris for 3 nights", "couple"),
        ("Paris, 1 week and 3 days", "3"),
        ("Paris for a week and a day", "a day"),
        ("Paris, 3 nights, 12 adults", "12"),
        ("Paris, 3 nights, twenty two guests", "twenty"),
        ("A room for 4 in Paris, 3 nights", "4"),
        ("Paris, 3 nights from 5 May", "5"),
        ({"city": "Paris", "nights": 3, "rooms": 2}, "2"),
        ({"city": "Paris", "nights": 3, "guests": 5}, "5"),
    ],
)
def test_a_number_that_is_not_accounted_for_is_named_and_nothing_is_booked(content, number):
    city, nights, problem = converse(content)
    assert (city, nights) == ("Paris", None) and f'"{number}"' in problem
    assert converse("Paris", content)[1] is None


@pytest.mark.parametrize(
    "answer", ["3 nights, madrid", "3 nights with my dog", "maybe 3 nights", "3 nights each"]
)
def test_an_answer_is_taken_only_if_all_of_it_is_understood(answer):
    city, nights, problem = converse("Tokyo", answer)
    assert (city, nights) == ("Tokyo", None) and "did not understand" in problem


@pytest.mark.parametrize(
    "answer",
    ["actually in madrid, 3 nights", "Madrid instead", "Oslo sounds nicer", {"city": "Madrid"}],
)
def test_a_city_that_an_unclear_answer_disputes_is_asked_for_again(answer):
    assert converse("Tokyo", answer)[2]
    assert converse("Tokyo", answer, "3 nights")[0] is None


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (["Madrid"], 'no city that I know in "Madrid"'),
        (["Madrid for 3 nights"], 'no city that I know in "Madrid"'),
        (["3 nights", "Madrid"], 'no city that I know in "Madrid"'),
        (["Tokyo", "99"], "cannot book 99 nights"),
        (["Tokyo", "0"], "cannot book 0 nights"),
        (["Tokyo", "5 weeks"], "cannot book 35 nights"),
        (["Rome or Oslo"], "more than one city"),
        (["Rome", "a week and 2 nights"], "more than one length"),
        (["2 nights, not in Rome"], '"not"'),
        (["Rome", [1]], "one object"),
        (["Rome", "x" * 501], "under 500"),
    ],
)
def test_the_cause_is_given(contents, cause):
    assert cause in converse(*contents)[2]


@pytest.mark.parametrize("content", ["hello", "A room, please", "2 nights", "A room in Rome"])
def test_a_request_that_is_only_incomplete_has_no_problem(content):
    assert converse(content)[2] == ""


@pytest.mark.parametrize(
    ("earlier", "content", "city", "nights"),
    [
        (["A room in Tokyo"], "3 nights", "Tokyo", 3),
        (["hello", "2 nights", "Madrid"], "Oslo", "Oslo", 2),
        (["A room in Tokyo"], "3 nights, madrid", "Tokyo", None),
        (["A room in Tokyo"], "Find me somewhere in Rome for 2 nights", "Rome", 2),
        (["A room in Tokyo", "3 nights"], "2 nights", None, 2),
    ],
)
def test_a_new_task_goes_on_from_an_unfinished_booking(earlier, content, city, nights):
    history = [message(each, task=str(number)) for number, each in enumerate(earlier)]
    stay, _ = read_stay(message(content, task="new"), {}, history)
    assert stay == {"city": city, "nights": nights}


def test_nothing_before_a_confirmation_is_carried_over():
    history = [message("3 nights"), message({"reference": "DEMO-1"}, role="ROLE_AGENT")]
    assert read_stay(message("Paris", task="2"), {}, history)[0]["nights"] is None
