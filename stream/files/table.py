"""The records of CSV, TSV and plain text."""

import csv
import logging
import re
from collections import deque
from collections.abc import Callable, Iterator

import msgspec

from moodwire.stream.files.header import NO_DELIMITER, Header
from moodwire.stream.files.lines import Lines, whole_lines
from moodwire.stream.files.record import FileRecord, broken
from moodwire.stream.payloads import Fields
from moodwire.stream.payloads.fields import find_key
from moodwire.stream.payloads.limits import MAX_RECORD_BYTES, TOO_LARGE
from moodwire.stream.posts import Unreadable

# A row's first line, its cells, and its fault.
_Row = tuple[int, list[str], Unreadable | None]

_encode = msgspec.json.Encoder().encode
_NOT_UTF8 = Unreadable(
    "invalid_utf8",
    "The row is not valid UTF-8: save the file as UTF-8, or give --encoding, such as cp1252.",
)
_BAD_QUOTES = Unreadable(
    "invalid_row", 'A quote is not closed, or one inside a cell is not doubled ("").'
)
_TOTAL = frozenset(
    spelt + colon
    for word in ("total", "totals", "grand total")
    for spelt in (word.capitalize(), word.title(), word.upper())
    for colon in ("", ":")
)
_NUMBERS = re.compile(r"[-−+\d\s.,'’%$€£()]*")

log = logging.getLogger(__name__)

# The module's own limit is lower than a record's, and can only be set for the whole process.
csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


def text_lines(pieces: Lines) -> Iterator[FileRecord]:
    for number, line in whole_lines(pieces):
        if text := line.strip():
            try:
                yield FileRecord(number, _encode({"text": text}), [text])
            except UnicodeEncodeError:
                yield broken(number, _NOT_UTF8, text, [text])


def table_rows(pieces: Lines, header: Header, fields: Fields) -> Iterator[FileRecord]:
    """A payload holds only the columns that are read, so no other column leaves the machine."""
    names, width = list(header.names), len(header.names)
    keys = [*fields.find(names).values(), find_key("time", header.names)]
    used = [(key, names.index(key)) for key in dict.fromkeys(keys) if key is not None]
    payload: dict[str, str] = {}
    for number, cells, fault in _without_total(_Splitter(pieces, header).rows()):
        if len(cells) != width or not cells[0].strip():
            if not fault and not "".join(cells).strip():
                continue
            if "".join(cells[width:]).strip() or len(cells) < width:
                fault = fault or _wrong_width(len(cells), width)
            elif not fault:
                del cells[width:]
        if fault is None:
            if cells == names:  # Files that were joined end to end repeat their header.
                continue
            for key, index in used:
                payload[key] = cells[index]
            try:
                raw = _encode(payload)
            except UnicodeEncodeError:
                fault = _NOT_UTF8
            else:
                yield FileRecord(number, raw, cells)
                continue
        yield broken(number, fault, header.delimiter.join(cells), cells)


def _without_total(rows: Iterator[_Row]) -> Iterator[_Row]:
    """Leaves out a last row with "Total" and only numbers. Higher up, that may be a post."""
    held = None
    for row in rows:
        cells = row[1]
        if held:
            if not "".join(cells).strip():
                continue
            yield held
            held = None
        if len(cells) > 1 and cells[0] in _TOTAL and _NUMBERS.fullmatch("".join(cells[1:])):
            held = row
        else:
            yield row
    if held:
        log.warning("Passed over the row of totals at line %s", f"{held[0]:,}")


def _wrong_width(found: int, width: int) -> Unreadable:
    return Unreadable(
        "invalid_row",
        f"The row has {found} cells where the table has {width} columns. "
        "A cell that holds a delimiter or a line break needs quotes.",
    )


class _Splitter:
    """Splits lines into cells. A stray quote costs its own row, not the rows that it swallows."""

    def __init__(self, pieces: Lines, header: Header) -> None:
        self._lines, self._header = whole_lines(pieces), header
        self._again: deque[tuple[int, str]] = deque()
        self._taken: list[tuple[int, str]] = []
        self._size = self._reread_to = 0
        self._reader = self._csv_reader(self._next_for_csv)

    def _csv_reader(self, next_line: Callable[[], str]) -> Iterator[list[str]]:
        return csv.reader(
            iter(next_line, None),
            delimiter=self._header.delimiter,
            skipinitialspace=self._header.spaced,
            strict=True,
        )

    def rows(self) -> Iterator[_Row]:
        delimiter, above, spaced = self._header.delimiter, self._header.line, self._header.spaced
        again, lines, alone = self._again, self._lines, list[str]()
        # Most quoted rows end on their line, and need nothing of what `_quoted` keeps track of.
        one_line = self._csv_reader(alone.pop)
        while item := again.popleft() if again else next(lines, None):
            number, line = item
            if number <= above:
                continue
            if len(line) > MAX_RECORD_BYTES:
                yield number, [line], TOO_LARGE
            elif '"' in line or spaced:
                alone.append(line)
                try:
                    cells, fault = next(one_line), None
                except (csv.Error, IndexError):
                    again.appendleft(item)
                    cells, fault = self._quoted(number, line)
                yield number, cells, fault
            else:
                yield number, line.removesuffix("\n").split(delimiter), None

    def _quoted(self, number: int, line: str) -> tuple[list[str], Unreadable | None]:
        header, taken = self._header, self._taken
        taken.clear()
        self._size = 0
        try:
            cells = next(self._reader)
            width = len(header.names)
            if len(cells) >= width and not "".join(cells[width:]).strip():
                return cells, None
        except csv.Error:
            pass
        if len(taken) > 1 and taken[-1][0] - number > 1 and number <= self._reread_to:
            # Reading the same lines over and over would take quadratic time.
            reason = f"{_BAD_QUOTES.reason} The row runs to line {taken[-1][0]:,}."
            return ["".join(line for _, line in taken)], Unreadable(_BAD_QUOTES.cause, reason)
        self._again.extendleft(reversed(taken[1:]))
        self._reread_to = taken[-1][0] - 1
        cells = line.removesuffix("\n").split(header.delimiter)
        # Tab-separated files often have no quoting at all, and then a quote is just text.
        return cells, None if header.delimiter in ("\t", NO_DELIMITER) else _BAD_QUOTES

    def _next_for_csv(self) -> str:
        item = self._again.popleft() if self._again else next(self._lines, None)
        if item:
            self._taken.append(item)
            self._size += len(item[1])
        if not item or self._size > MAX_RECORD_BYTES:
            raise csv.Error
        return item[1]
