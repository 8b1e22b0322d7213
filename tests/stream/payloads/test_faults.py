import json
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.stream.payloads import (
    MAX_RECORD_BYTES,
    MAX_TEXT_LENGTH,
    Cause,
    Fields,
    PayloadReader,
)
from moodwire.stream.posts import Post, Unreadable

CASES = Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()
PAYLOADS = [json.loads(line)["payload"] for line in CASES]
LONG = "a" * (MAX_TEXT_LENGTH + 1)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def encode(payload):
    return json.dumps(payload).encode()


FAULTS = {
    "cut short": (b'{"text": "hi', "invalid_json"),
    "not json": (b"hello", "invalid_json"),
    "huge number": (b'{"text": "hi", "id": 1' + b"0" * 5000 + b"}", "invalid_json"),
    "latin-1": (b'{"text": "caf\xe9"}', "invalid_utf8"),
    "latin-1 tweet": (b'{"id_str": "1", "user": {}, "text": "\xe9"}' + b" " * 999, "invalid_utf8"),
    "number": (b"5", "wrong_type"),
    "list of numbers": (b"[1, 2]", "wrong_type"),
    "text is a number": (encode({"text": 5}), "wrong_type"),
    "text is a list": (encode({"id_str": "1", "user": {}, "text": ["a"]}), "wrong_type"),
    "id lost digits": (b'{"text": "hi", "id": 1.1463671234567891e18}', "wrong_type"),
    "latitude": (encode({"text": "hi", "lat": "north", "lon": 1}), "wrong_type"),
    "empty object": (b"{}", "missing_text"),
    "null text": (encode({"text": None}), "missing_text"),
    "tweet": (encode({"id_str": "1", "user": {"id": 1}}), "missing_text"),
    "v2 tweet": (encode({"data": {"id": "1"}}), "missing_text"),
    "time": (encode({"text": "hi", "created_at": "yesterday"}), "invalid_time"),
    "long text": (encode({"text": LONG}), "too_long"),
    "long note": (encode({"data": {"text": "a", "note_tweet": {"text": LONG}}}), "too_long"),
    "long status": (encode({"account": {}, "content": LONG}), "too_long"),
    "long id": (encode({"text": "hi", "id": "1" * 1001}), "too_long"),
    "large": (b" " * MAX_RECORD_BYTES + b"{}", "too_large"),
    "large page": (encode([{"text": "a"}] * 10_001), "too_large"),
    "deep": (b'{"text": "hi", "a": ' + b"[" * 200_000 + b"]" * 200_000 + b"}", "too_deep"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_record_names_its_cause(name):
    raw, cause = FAULTS[name]
    (fault,) = PayloadReader().read(raw)
    assert fault.cause == cause
    assert len(fault.reason) < 300


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b'{"text": ""}', ""),
        (b'\xef\xbb\xbf{"text": "hi"}', "hi"),
        (rb'{"text": "\ud83d\ude00 cut \ud83d"}', "😀 cut \ufffd"),
        (b'{"text": "hi", "lat": NaN, "lon": NaN}', "hi"),
        (b'{"text": "hi", "a": ' + b"[" * 200 + b"]" * 200 + b"}", "hi"),
        (encode({"text": "😀" * 25_000}), "😀" * 25_000),
    ],
    ids=["empty", "bom", "half an emoji", "nan", "nested", "longest post"],
)
def test_odd_but_whole_records_are_read(raw, text):
    assert list(PayloadReader().read(raw)) == [Post(text)]


def check(raw):
    for fields in (Fields(), Fields(text_field="data.text", date_order="day-first")):
        for item in PayloadReader(fields).read(raw):
            msgspec.json.encode(item)  # It fails on a lone surrogate.
            if isinstance(item, Unreadable):
                assert item.cause in get_args(Cause)
            elif isinstance(item, Post):
                assert isinstance(item.text, str)
                assert item.time is None or item.time.utcoffset().total_seconds() == 0


@seeded
@given(st.sampled_from(PAYLOADS), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=9))
def test_no_bytes_crash_the_reader(payload, at, cut, junk):
    raw = encode(payload)
    check(junk)
    check(raw[:at] + junk + raw[at + cut :])


@seeded
@given(st.sampled_from(PAYLOADS), st.data())
def test_no_value_in_any_field_crashes_the_reader(payload, data):
    atoms = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9)

    def changed(value):
        if isinstance(value, dict | list) and value and data.draw(st.integers(0, 4)):
            copy = value.copy()
            key = data.draw(
                st.sampled_from(list(copy if isinstance(copy, dict) else range(len(copy))))
            )
            copy[key] = changed(copy[key])
            return copy
        return data.draw(atoms | st.lists(atoms, max_size=3) | st.just({}))

    raw = encode(changed(payload))
    check(raw)
    assert list(PayloadReader().read(raw + b" " * 1000)) == list(PayloadReader().read(raw))
