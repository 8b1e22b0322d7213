"""What a source hands to the raw topic."""

from collections.abc import Sequence
from typing import NamedTuple


class Position(NamedTuple):
    """How far a source has come, as a count or a cursor, and a number that tells if it changed."""

    offset: int = 0
    check: int = 0


class Records(NamedTuple):
    """Raw records. `position` is where to resume once they are in, for a source that can resume."""

    raws: Sequence[bytes]
    position: Position | None = None


# A source that is waiting yields this now and then, so that what it has sent is committed.
IDLE = Records(())
IDLE_SECONDS = 0.2
