"""What a reader is given of a model's text, whatever the heartbeats that it happens to see."""

from hypothesis import given, settings
from hypothesis import strategies as st

from flowdrop_temporal.client.deltas import Deltas
from flowdrop_temporal.engine.state import JournalEntry
from flowdrop_temporal.nodes.models.question import Progress
from flowdrop_temporal.protocol.live_text import LiveText


def read(*heartbeats, whole):
    """The (offset, text) of each delta, for heartbeats of (attempt, offset, text)."""
    deltas = Deltas(None, "run")
    given = [k for each in heartbeats for k in deltas.of_live_text(LiveText("n", "1", *each))]
    data = {"node_id": "n", "job_id": "1", "streams": "text"}
    given += deltas.before(JournalEntry(1, "job.completed", 0, data, text=whole))
    return [(each.data["offset"], each.data["text"]) for each in given]


def test_a_repeated_or_late_heartbeat_gives_nothing():
    seen = [("1", 0, "ab"), ("1", 0, "ab"), ("1", 0, "a"), ("1", 1, "bcd")]
    assert read(*seen, whole="abcde") == [(0, "ab"), (2, "cd"), (4, "e")]


def test_a_retry_gives_only_what_is_new():
    seen = [("1", 0, "It is"), ("2", 0, "It"), ("2", 0, "It is noon")]
    assert read(*seen, whole="It is noon") == [(0, "It is"), (5, " noon")]


def test_a_retry_that_says_something_else_begins_again():
    assert read(("1", 0, "It is"), ("2", 0, "Its"), whole="Its") == [(0, "It is"), (0, "Its")]
    assert read(("1", 0, "It is"), ("2", 0, "It"), whole="It") == [(0, "It is"), (0, "It")]


def test_a_reader_who_missed_a_part_gets_the_rest_at_the_end():
    assert read(("1", 0, "a"), ("1", 2, "cd"), whole="abcde") == [(0, "a"), (1, "bcde")]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("ab", max_size=8), min_size=1, max_size=3), st.data())
def test_the_deltas_always_add_up_to_the_reply(attempts, data):
    heartbeats = [
        (str(number), max(0, end - 3), text[max(0, end - 3) : end])
        for number, text in enumerate(attempts)
        for end in data.draw(st.lists(st.integers(0, len(text)), max_size=5))
    ]
    shown = ""
    for offset, text in read(*heartbeats, whole=attempts[-1]):
        assert offset in (0, len(shown))
        shown = shown[:offset] + text
    assert shown == attempts[-1]


def test_the_beginning_of_a_key_is_held_back():
    assert Progress(["It is ", "sk-12"], key="sk-1234567890").text() == "It is "
    assert Progress(["It is ", "sk-12", "0"], key="sk-1234567890").text() == "It is sk-120"
