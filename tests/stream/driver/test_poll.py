import pytest
from faust.types import TP

from moodwire.stream.driver.poll import POLL_BYTES, POLL_RECORDS, Room, join
from moodwire.stream.step import Line

PLACE = TP("raw", 0)


def fetched(offsets, end):
    return {PLACE: ([Line(offset, b"") for offset in offsets], end)}


@pytest.mark.parametrize(
    ("first", "later", "joined"),
    [
        (fetched([3, 4], 5), fetched([5, 6], 8), fetched([3, 4, 5, 6], 8)),
        (fetched([3, 4], 5), fetched([], 5), fetched([3, 4], 5)),
        (fetched([3, 4], 5), {}, fetched([3, 4], 5)),
        (fetched([], 5), fetched([90], 91), fetched([90], 91)),
        ({}, fetched([90], 91), fetched([90], 91)),
    ],
)
def test_a_second_fetch_that_follows_on_is_joined(first, later, joined):
    assert (join(first, later), first) == ({}, joined)


@pytest.mark.parametrize(
    "later", [fetched([90], 91), fetched([], 90), fetched([], 0), fetched([0, 4], 5)]
)
def test_a_jump_after_some_records_is_left_for_the_next_batch(later):
    """Inside a stretch, records that had expired would go unreported."""
    first = fetched([3, 4], 5)
    assert (join(first, later), first) == ({PLACE: 5}, fetched([3, 4], 5))


@pytest.mark.parametrize("size", [0, 200, 6000, 1 << 20, 8 << 20])
def test_a_poll_stops_at_its_limits(size):
    room, record = Room(), Line(0, bytes(size))
    while room.wanted > 0:
        room.add([record] * room.wanted)
    most = min(POLL_RECORDS, POLL_BYTES // max(size, 1))
    assert most - 1 <= room.count <= most
