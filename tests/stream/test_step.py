import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import msgspec
import pytest

from moodwire.models import load
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Unreadable
from moodwire.stream.records import Origin
from moodwire.stream.regions import Locator
from moodwire.stream.scorer import run_around_poison
from moodwire.stream.step import Line, Step, dead_letter
from moodwire.stream.watches import Watches

ARRIVAL = 1_600_000_000


@pytest.fixture(scope="module")
def step():
    return Step(reader=PayloadReader(), bundle=load(), locator=Locator(), watches=Watches(None))


def record(offset, arrival=ARRIVAL, **fields):
    return Line(offset, json.dumps({"text": "a fine day"} | fields).encode(), arrival * 1000)


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@pytest.mark.parametrize(("ahead", "taken"), [(-1e8, -1e8), (300, 300), (301, 0), (1e10, 0)])
def test_a_post_dated_over_five_minutes_ahead_takes_its_arrival_time(step, ahead, taken):
    (post,) = step.run([record(0, created_at=iso(ARRIVAL + ahead))], 0).scored
    assert post.time.timestamp() == ARRIVAL + taken


@pytest.mark.parametrize("stamp", [None, -1, 2**62])
def test_a_record_with_no_believable_timestamp_arrives_now(step, stamp):
    before = time.time()
    (post,) = step.run([Line(0, b'{"text": "hello"}', stamp)], 0).scored
    assert before - 1 <= post.time.timestamp() <= time.time()


def test_the_posts_of_a_page_have_an_origin_each(step):
    page = {"data": [{"id": "1", "text": "one"}, {"id": "2", "text": "two"}]}
    scored = step.run([Line(7, json.dumps(page).encode()), record(9)], 3).scored
    assert [(post.id, post.origin) for post in scored] == [
        ("1", Origin(3, 7, 0)),
        ("2", Origin(3, 7, 1)),
        ("3-9-0", Origin(3, 9, 0)),
    ]


def test_a_post_of_a_file_has_no_origin_and_no_invented_time(step):
    post = msgspec.to_builtins(step.run([Line(4, b'{"text": "hello"}')]).scored[0])
    assert (post["id"], post["time"], "origin" in post) == ("4", None, False)


def test_every_field_of_the_raw_schema_is_read(step):
    schema = json.loads((Path(__file__).parents[2] / "docs/schemas/raw.json").read_text())
    raw = {
        "text": "hi",
        "id": 7,
        "created_at": iso(ARRIVAL),
        "lang": "en",
        "location": "Austin, TX",
    }
    jsonschema.validate(raw, schema)
    assert raw.keys() == schema["properties"].keys()
    (post,) = step.run([Line(0, json.dumps(raw).encode())]).scored
    assert (post.text, post.id, post.lang, post.region.state) == ("hi", "7", "en", "US-TX")
    assert post.time.timestamp() == ARRIVAL


def test_a_dead_letter_is_small_whatever_its_record_and_reason():
    letter = dead_letter(Line(0, b"x" * 10**6), Origin(0, 0, 0), Unreadable("x", "\0" * 10**6))
    assert len(msgspec.json.encode(letter)) < 100_000


class FailsOn:
    def __init__(self, word):
        self.word = word

    def locate(self, post):
        if self.word in post.text:
            raise ZeroDivisionError


def test_a_record_that_breaks_the_step_is_a_dead_letter_and_its_neighbours_are_scored(step):
    records = [record(n, text="poison" if n in (2, 5) else "fine") for n in range(7)]
    results = run_around_poison(replace(step, locator=FailsOn("poison")), records, 0)
    assert [post.origin.offset for post in results.scored] == [0, 1, 3, 4, 6]
    assert [(d.origin.offset, d.cause) for d in results.dead] == [
        (2, "unscorable"),
        (5, "unscorable"),
    ]


def test_a_step_that_fails_on_everything_stops_the_worker_and_buries_nothing(step):
    with pytest.raises(ZeroDivisionError):
        run_around_poison(replace(step, locator=FailsOn("")), [record(0), record(1)], 0)
