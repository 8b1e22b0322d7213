"""What one poll may take, and how its two fetches are put together."""

from collections.abc import Sequence
from dataclasses import dataclass

from faust.types import TP

from moodwire.stream.step import Raw

POLL_RECORDS = 5000
# Room for a whole fetch of tweets, which unpack to about five times their size.
POLL_BYTES = 24 << 20

# For each partition: its records, and the position after them.
Fetched = dict[TP, tuple[list[Raw], int]]


@dataclass
class Room:
    """Fetches are bounded in compressed bytes, so records are unpacked in growing handfuls."""

    count: int = 0
    size: int = 0
    wanted: int = 2

    def add(self, records: Sequence[Raw]) -> None:
        self.count += len(records)
        self.size += sum([len(record.value or b"") for record in records])
        fitting = (POLL_BYTES - self.size) * self.count // (self.size + 1)
        self.wanted = min(4 * self.count, POLL_RECORDS - self.count, fitting)


def join(found: Fetched, later: Fetched) -> dict[TP, int]:
    """Adds `later` to `found`. Returns where to seek back to, for what it had to leave out.

    A jump in the offsets may be a loss, and is only looked into at the start of a stretch.
    """
    back = {}
    for tp, (records, end) in later.items():
        before, position = found.get(tp, ([], end))
        if not before or (records and records[0].offset == position):
            found[tp] = before + records, end
        elif records or end != position:
            back[tp] = position
    return back
