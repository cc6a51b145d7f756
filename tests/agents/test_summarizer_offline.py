"""The summarizer with no model set."""

import html
import random
import time

import pytest

from support.wire import VERSIONS, Caller, context_of, file_part, metadata, said, state, text

SENTENCES = [
    "The city opened a new tram line on Monday.",
    "Dr. Okafor, who planned the tram line, rode the first tram with J. Lind of the city council.",
    "It rained.",
    "The line joins the harbour to the university, i.e. the two busiest parts of the city.",
    "A band played at noon!",
    "Each tram carries 2.5 times as many people as the bus that it replaces.",
    'One passenger asked, "Why did the city wait so long?"',
    "Sandwiches were handed out afterwards.",
    "The council expects the tram to cut traffic near the harbour by a fifth.",
    "A second line is planned for the north of the city.",
    "Tickets cost the same as before.",
]
ARTICLE = " ".join(SENTENCES)
THINGS = ["tram", "door", "ticket machine"]
CAP = 1000


@pytest.fixture(scope="module")
def summarizer(site):
    return Caller(f"{site.url}/summarizer")


def picked(task):
    summary, closing_line = text(task).split("\n\n")
    assert "extractive" in closing_line
    return summary.splitlines()


@pytest.mark.parametrize("version", VERSIONS)
def test_it_picks_whole_sentences_in_order_and_says_that_it_is_extractive(site, version):
    task = Caller(f"{site.url}/summarizer", version).send(ARTICLE)
    chosen = picked(task)
    assert chosen == [sentence for sentence in SENTENCES if sentence in chosen]
    assert 1 < len(chosen) < len(SENTENCES) / 2
    assert metadata(task)["backend"] == "extractive"


def test_it_prefers_sentences_on_the_subject(summarizer):
    asides = "It rained. Sandwiches were handed out afterwards. Nobody brought an umbrella."
    chosen = picked(summarizer.send(f"{asides} {ARTICLE}"))
    assert "city" in chosen[0] and "Sandwiches" not in " ".join(chosen)


@pytest.mark.parametrize(
    "parts",
    [
        [{"text": ARTICLE.replace(" the ", "\nthe ")}],
        [file_part("\ufeff" + ARTICLE.replace(" a ", "\ra "), "a.md", mediaType="text/markdown")],
        [{"text": "Please summarize this."}, file_part(ARTICLE, "a.txt")],
    ],
    ids=["wrapped", "file", "file with a request"],
)
def test_the_way_that_a_text_arrives_changes_nothing(summarizer, parts):
    assert picked(summarizer.send(parts)) == picked(summarizer.send(ARTICLE))


def test_lines_with_no_full_stop_count_as_sentences(summarizer):
    lines = [f"{verb} the {thing}" for verb in ("Fix", "Test", "Ship") for thing in THINGS]
    assert set(picked(summarizer.send("\n".join(lines)))) < set(lines)
    assert set(picked(summarizer.send("\n".join([*lines * 5, "Thanks."])))) <= set(lines)


@pytest.mark.parametrize("opening", ["WEBVTT - Monday\n\nNOTE Made by a recorder\n\n", ""])
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_a_transcript_is_summarized_without_its_timings(summarizer, opening, line_break):
    cues = [
        f"{n}\n00:00:{n:02}.000 --> 00:00:{n + 1:02}.000 align:start\n<i>{html.escape(each)}</i>"
        for n, each in enumerate(SENTENCES)
    ]
    transcript = (opening + "\n\n".join(cues)).replace("\n", line_break)
    sent = [file_part(transcript, "meeting.vtt", mediaType="text/vtt")]
    assert picked(summarizer.send(sent)) == picked(summarizer.send(ARTICLE))


def test_it_picks_whole_sentences_of_chinese(summarizer):
    sentences = [f"第{number}条电车线路连接港口和大学。" for number in range(200)]
    chosen = picked(summarizer.send("".join(sentences)))
    assert chosen == [sentence for sentence in sentences if sentence in chosen]
    assert 100 < len("\n".join(chosen)) <= CAP


def megabyte(alphabet, separator):
    pick = random.Random(0)
    words = ["".join(pick.choices(alphabet, k=pick.randint(2, 8))) for _ in range(5000)]
    return separator.join(pick.choices(words, k=250_000)).encode()[: 10**6].decode(errors="ignore")


@pytest.mark.external
@pytest.mark.parametrize(
    ("alphabet", "separator"),
    [("abcdefgh", " "), ("abcdefgh", "\n"), ("abcdefgh", ". "), ("電車港口大学", ""), (".", "")],
)
def test_a_megabyte_of_any_text_gives_a_summary_within_the_cap(summarizer, alphabet, separator):
    sent, started = megabyte(alphabet, separator), time.monotonic()
    chosen = picked(summarizer.send(sent))
    assert time.monotonic() - started < 15  # Anything quadratic would take minutes.
    assert 0 < len("\n".join(chosen)) <= CAP
    assert all(piece in sent for piece in chosen)


def test_shorter_and_longer_refine_the_last_summary(summarizer):
    first = summarizer.send(ARTICLE)
    shorter = picked(summarizer.send("shorter", context=context_of(first)))
    assert set(shorter) < set(picked(first))
    longer = picked(summarizer.send("Longer, please.", context=context_of(first)))
    assert len(longer) > len(shorter) and set(longer) <= set(SENTENCES)
    again = summarizer.send("longer", context=context_of(first))
    assert metadata(again)["sourceTaskId"] == first["id"]


@pytest.mark.parametrize("sent", ["shorter", "Longer, please."])
def test_a_follow_up_with_no_summary_before_it_is_rejected(summarizer, sent):
    task = summarizer.send(sent)
    assert state(task) == "rejected" and "contextId" in said(task)


def test_a_new_text_in_the_same_context_replaces_the_old_one(summarizer):
    context = context_of(summarizer.send(ARTICLE))
    summarizer.send("Cats sleep all day. Cats hunt at night. Dogs bark. " * 2, context=context)
    assert "Cats" in text(summarizer.send("shorter", context=context))


@pytest.mark.parametrize(
    "sent",
    [
        "in French",
        "Could you make that a little bit shorter?",
        "The shop is no longer open on Sundays.",
        "Thanks. That is too long. Make it shorter.",
    ],
)
def test_a_text_too_short_to_summarize_is_rejected_and_loses_nothing(summarizer, sent):
    context = context_of(summarizer.send(ARTICLE))
    task = summarizer.send(sent, context=context)
    assert state(task) == "rejected" and f"{sent!r} is too short" in said(task)
    assert "A follow-up needs a model" in said(task)
    assert set(picked(summarizer.send("shorter", context=context))) <= set(SENTENCES)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (file_part(b"\x89PNG", "a.png"), "Images need a model"),
        ({"url": "http://127.0.0.1:1/a.txt", "mediaType": "text/plain"}, "inline"),
        ({"url": "http://127.0.0.1:1/a.png", "mediaType": "image/png"}, "inline"),
        (file_part("café".encode("latin-1"), "a.txt"), "UTF-8"),
        (file_part(" \n", "a.txt"), "nothing to summarize"),
    ],
)
def test_what_it_cannot_read_is_rejected_with_the_cause(summarizer, part, cause):
    task = summarizer.send([{"text": "Summarize this"}, part])
    assert state(task) == "rejected" and cause in said(task)
