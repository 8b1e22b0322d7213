"""What a source hands to the raw topic."""

from typing import NamedTuple


class Position(NamedTuple):
    """How far a source has come, as a count or a cursor, and a number that tells if it changed."""

    offset: int = 0
    check: int = 0


class Record(NamedTuple):
    """`position` is where to resume once this record is in, for a source that can resume."""

    raw: bytes
    position: Position | None = None


# A source that is waiting yields this now and then, so that what it has sent is committed.
IDLE = None
IDLE_SECONDS = 0.2
