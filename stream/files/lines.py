"""A file's bytes as numbered lines of text."""

import io
import os
import select
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from xopen import xopen

from moodwire.models.errors import MoodwireError
from moodwire.stream.payloads import MAX_RECORD_BYTES

Lines = Iterator[tuple[int, str]]

_BUFFER = 128 * 1024


class Source(io.RawIOBase):
    """A file, or standard input for `-`, that knows how far it has been read."""

    def __init__(self, path: Path) -> None:
        piped = str(path) == "-"
        self.title = "standard input" if piped else str(path)
        self.position = self._line_ends = 0
        self.before_waiting: Callable[[], None] | None = None
        try:
            self._file = io.FileIO(sys.stdin.fileno() if piped else path, closefd=not piped)
        except OSError as error:
            raise MoodwireError(f"Cannot read {self.title}: {error.strerror}.") from None
        status = os.fstat(self._file.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.before_waiting and self._silent_for(0.05):
            self.before_waiting()
        count = self._file.readinto(buffer)
        if self.position < _BUFFER:
            self._line_ends += bytes(buffer[:count]).count(b"\n")
        self.position += count
        return count

    def pauses_after(self, line: int) -> bool:
        """Whether a pipe, such as `tail -f`, has given this early line and then gone quiet."""
        return self.size is None and line == self._line_ends and self._silent_for(1)

    def _silent_for(self, seconds: float) -> bool:
        return not select.select([self._file], [], [], seconds)[0]

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


class Text:
    """A source, unpacked and decoded. A byte that does not decode stays, as a lone surrogate."""

    def __init__(self, source: Source, encoding: str) -> None:
        self.title, self._encoding = source.title, encoding
        plain = io.BufferedReader(source, _BUFFER)
        try:
            self._text = xopen(plain, threads=0, encoding=encoding, errors="surrogateescape")
        except LookupError:
            raise MoodwireError(f"--encoding {encoding} names no text encoding.") from None
        # The default chunk holds less than two tweets, which halves the speed. But damage takes
        # the good lines of its chunk along, so only a chunk that cannot fail is made larger.
        if self._text.buffer is plain and encoding.startswith("utf-8"):
            self._text._CHUNK_SIZE = _BUFFER // 2  # type: ignore[attr-defined]

    def pieces(self) -> Lines:
        """Each line with its end, which is always "\\n". A line past the limit comes in pieces."""
        number, read = 1, self._text.readline
        try:
            while piece := read(MAX_RECORD_BYTES + 2):
                yield number, piece
                number += piece[-1] == "\n"
        except UnicodeError:
            raise MoodwireError(f"{self.title} is not {self._encoding} text.") from None
        except (MoodwireError, BrokenPipeError, ChildProcessError):
            raise  # From `before_waiting`, and no fault of the file's.
        except Exception as error:  # Each decompressor has error classes of its own.
            raise MoodwireError(
                f"{self.title} is damaged or cut short at line {number:,}: {error}"
            ) from None


def whole_lines(pieces: Lines) -> Lines:
    """Only the first piece of each line, which is enough to refuse one that is past the limit."""
    last = 0
    for item in pieces:
        if item[0] != last:
            last = item[0]
            yield item
