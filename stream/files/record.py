"""One record of a file."""

import msgspec

from moodwire.stream.payloads.envelope import wrap_fault
from moodwire.stream.posts import Unreadable


class FileRecord(msgspec.Struct, frozen=True, gc=False):
    """`line` is where the record begins, `raw` is its payload, and `cells` is a table's row.

    `nth` counts the records of a line that may hold several, and is otherwise 0.
    """

    line: int
    raw: bytes
    cells: list[str] | None = None
    nth: int = 0

    def explain(self, reason: str) -> str:
        """What to report after the line's number."""
        return f"Record {self.nth:,} of this line. {reason}" if self.nth else reason


def broken(line: int, fault: Unreadable, text: str, cells: list[str] | None = None) -> FileRecord:
    """A record that reads as this fault, so that it is reported wherever it goes."""
    return FileRecord(line, wrap_fault(fault, text), cells)
