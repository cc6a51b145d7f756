import pytest

from support.wire import VERSIONS, Caller, said, state, text


@pytest.mark.parametrize("version", VERSIONS)
def test_echo_repeats_the_text_unchanged(site, version):
    sent = " <b>héllo</b>\n電車 🚋 "
    assert text(Caller(f"{site.url}/echo", version).send(sent)) == f"Echo: {sent}"


@pytest.fixture(scope="module")
def countdown(site):
    return Caller(f"{site.url}/countdown")


def test_countdown_reports_each_second_and_then_lifts_off(countdown):
    streamed = list(countdown.stream("2"))
    assert [said(event) for event in streamed if state(event) and said(event)] == ["2…", "1…"]
    assert ("".join(map(text, streamed)), state(streamed[-1])) == ("Liftoff!", "completed")


@pytest.mark.parametrize("sent", ["240", "Count down from 240.", "240 seconds!", "２４０"])
def test_countdown_starts_from_the_number_and_can_be_canceled(countdown, sent):
    streamed = countdown.stream(sent)
    task_id = next(streamed)["id"]
    assert next(filter(None, map(said, streamed))) == "240…"
    countdown.cancel(task_id)
    assert state(list(streamed)[-1]) == "canceled"
    assert text(countdown.get(task_id)) == ""


@pytest.mark.parametrize(
    "sent",
    [
        *["soon", "241", "-3", "–3", "minus 3", "2.5", ".5", "1,000", "2 minutes", "²", "5 to 2"],
        *["minutes: 2", "do not count 1"],
    ],
)
def test_countdown_rejects_what_is_not_a_whole_number_of_seconds(countdown, sent):
    task = countdown.send(sent)
    assert state(task) == "rejected" and "0 to 240" in said(task) and sent in said(task)
