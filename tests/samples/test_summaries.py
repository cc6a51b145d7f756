import tracemalloc

import pytest

from agent_tests.local_caller import LocalCaller
from agent_tests.parts import file_part, metadata
from flask_a2a.samples._extracts import extract
from flask_a2a.samples._prose import read_prose
from flask_a2a.samples._sentences import cut, sentences
from flask_a2a.samples.summaries import key_sentences
from support.wire import context_of, text

ARTICLE = " ".join(f"Tram {number} joins the harbour to the university." for number in range(30))
ITEMS = [f"{verb} the {thing}" for verb in ("Fix", "Test", "Ship") for thing in ("tram", "door")]
SPOKEN = "We ship the tram on Friday,\nif R&D agrees.\nThe tram needs a test."
WEBVTT = """WEBVTT - Weekly meeting
Kind: captions

NOTE Made by a recorder

STYLE
::cue { color: red }

3f2a-9c/12-0
00:00:01.000 --> 00:00:04.000 align:start position:0%
<v Ada Lind>We ship the <i>tram</i> on Friday,</v>

00:04.000 --> 00:05.000
if R&amp;D<00:04.500> agrees.

3
00:00:05.000 --> 00:00:08.000
<v.loud Bo>The tram needs a test.
"""
SRT = """1
00:00:01,000 --> 00:00:04,000
We ship the tram on Friday,
if R&D agrees.

2
00:00:05,000 --> 00:00:08,000
The tram needs a test.
"""


@pytest.fixture
def summarizer(make_agent):
    app = make_agent()
    app.skill(key_sentences, input_modes=["text/*"])
    return LocalCaller(app)


def picked(task):
    return text(task).split("\n\n")[0].splitlines()


@pytest.mark.parametrize(
    "expected",
    [
        ITEMS,
        [item.lower() for item in ITEMS],
        [*ITEMS, "Go home."],
        [f"- {item}" for item in ITEMS],
        [f"{number}. {item}" for number, item in enumerate(ITEMS, start=8)],
        ["- Fix the\n  tram", "- Go home"],
        ["It rained all\nday in\nOslo.", "Dr. Lind and J. Okafor stayed in."],
        ["IT RAINED ALL\nDAY IN\nOSLO."],
        ["The tram line that opened on Monday joins the harbour to\nthe university"],
        ["修理电车", "测试车门", "周五发布"],
    ],
)
def test_lines_count_as_sentences_unless_they_are_wrapped(expected):
    assert list(sentences("\n".join(expected))) == expected


def test_a_list_with_no_full_stops_gives_some_of_its_lines(summarizer):
    assert set(picked(summarizer.send("\n".join(ITEMS)))) < set(ITEMS)


@pytest.mark.parametrize("size", [4, 25, 100])
def test_pieces_keep_to_their_size_and_lose_nothing(size):
    whole = f"{ARTICLE}\n\n電車です。🚋" * 3
    pieces = list(cut(whole, size))
    assert "".join(pieces) == whole and max(len(piece.encode()) for piece in pieces) <= size


@pytest.mark.parametrize("transcript", [WEBVTT, SRT], ids=["WebVTT", "SRT"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_a_transcript_is_read_as_its_spoken_words(transcript, line_break):
    assert read_prose("\ufeff" + transcript.replace("\n", line_break), []) == SPOKEN


def test_a_transcript_is_summarized_as_its_spoken_words(summarizer):
    sent = [file_part(WEBVTT, "meeting.vtt", mediaType="text/vtt")]
    assert picked(summarizer.send(sent)) == picked(summarizer.send(SPOKEN))


@pytest.mark.parametrize(
    "prose", ["Use <b> --> bold.\n\nNOTE this.", "12:00:01 --> 12:00:02 the backup ran\n\nFine."]
)
def test_a_text_that_is_no_transcript_is_left_as_it_is(prose):
    assert read_prose(prose, []) == prose


def test_colour_codes_and_nuls_are_dropped():
    assert read_prose("\x1b[32mIt rained.\x1b[0m\x00 We left.", []) == "It rained. We left."


def test_prose_around_a_transcript_is_kept():
    assert read_prose(f"From Monday:\n\n{SRT}\nEnds.", []) == f"From Monday:\n{SPOKEN}\nEnds."


@pytest.mark.parametrize(
    "sent",
    [
        "The meeting was brief. We ship on Friday. Notes follow.",
        "Sales expand. Costs fall. All is well.",
        "We can no longer ship the order before the end of May.",
    ],
)
def test_more_than_a_few_words_are_a_new_text(summarizer, sent):
    task = summarizer.send(sent, context=context_of(summarizer.send(ARTICLE)))
    assert picked(task)[0] in sent and metadata(task)["sourceTaskId"] == task["id"]


@pytest.mark.parametrize(
    "sent", ["Could you make it a bit shorter, please?", "That's too long. Make it shorter."]
)
def test_a_few_words_are_a_follow_up(summarizer, sent):
    first = summarizer.send(ARTICLE)
    task = summarizer.send(sent, context=context_of(first))
    assert set(picked(task)) < set(picked(first)) and metadata(task)["sourceTaskId"] == first["id"]


def test_an_extract_takes_a_few_times_its_text_in_memory():
    long = " ".join(f"Tram {n % 900} joins harbour {n // 900} to the city." for n in range(9000))
    tracemalloc.start()
    try:
        extract(long, 500, 1000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(long)
