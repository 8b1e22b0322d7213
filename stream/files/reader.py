"""Opens a file, tells its format, and streams its records."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Self

from moodwire.models.errors import MoodwireError
from moodwire.stream.files.header import Header, find_header
from moodwire.stream.files.json_values import json_lines, json_values
from moodwire.stream.files.lines import Lines, Source, Text
from moodwire.stream.files.options import FileOptions, Format
from moodwire.stream.files.record import FileRecord
from moodwire.stream.files.table import table_rows, text_lines
from moodwire.stream.payloads import MAX_RECORD_BYTES, envelope

_SAMPLE_LINES = 50
_PACKED = (".gz", ".bz2", ".zst", ".xz")
_SUFFIXES: dict[str, Format] = {
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "tsv",
}  # fmt: skip
_PLACELESS_ROLES = {"text", "id", "time", "lang", "author", "repost"}
_OBJECT = re.compile(r'\s*\{\s*("[^"]*"\s*:|\}|$)')
_ARRAY = re.compile(r'\s*\[\s*(\{\s*("|$)|"(.*"\s*[,\]]|$)|\]\s*$|$)')
# How UTF-16, a zip file and most other binary files begin.
_NOT_TEXT = re.compile("\udcff\udcfe|\udcfe\udcff|PK\3\4|(?:[^\0]{0,16}\0){3}")
# A whole object on a line, with no indent and no comma after it.
_OBJECT_LINE = re.compile(r'\{\s*".*\}\s*$')


class InputFile:
    """A file, or standard input for `-`. Iterate once, for its records in order."""

    def __init__(self, path: Path | str, options: FileOptions = FileOptions()) -> None:
        self.options = options
        self.source = Source(Path(path))
        self.title = self.source.title
        self.header: Header | None = None
        self.may_name_places = True
        try:
            self._records = self._start(Path(path))
        except BaseException:
            self.source.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.source.close()

    def __iter__(self) -> Iterator[FileRecord]:
        """Records for a `PayloadReader` that has this file's options."""
        return self._records

    def for_topic(self) -> Iterator[FileRecord]:
        """Records that any worker reads the same way, whatever its own options."""
        opening = envelope.opening(self.options)
        if not opening:
            return self._records
        return (
            FileRecord(r.line, b"%s%s}" % (opening, r.raw), r.cells, r.nth) for r in self._records
        )

    def _start(self, path: Path) -> Iterator[FileRecord]:
        options = self.options
        unread = Text(self.source, options.encoding).pieces()
        sample = _sample(unread, options.format, self.source)
        pieces = chain(sample, unread)
        lines = [line for _, line in sample if not line.isspace()]
        if lines and _NOT_TEXT.match(lines[0]):
            raise MoodwireError(
                f"{self.title} is not {options.encoding.removesuffix('-sig').upper()} text. Export "
                'a spreadsheet as CSV, unpack a zip file, and for "Unicode text" give '
                "--encoding utf-16."
            )
        name = path.with_suffix("") if path.suffix.lower() in _PACKED else path
        form = options.format or _json_format(lines) or _SUFFIXES.get(name.suffix.lower())
        if form == "jsonl":
            return json_lines(pieces)
        if form == "json":
            return json_values(pieces, self.title)
        if form != "text":
            self.header = find_header(sample, options, self.title, sure=form is not None)
        roles = options.find(self.header.names) if self.header else {}
        self.may_name_places = not roles.keys() <= _PLACELESS_ROLES
        if self.header is None:
            return text_lines(pieces)
        return table_rows(pieces, self.header, options)


def read_records(path: Path | str, options: FileOptions = FileOptions()) -> Iterator[FileRecord]:
    """A file's records, fit for the raw topic."""
    with InputFile(path, options) as file:
        yield from file.for_topic()


def _sample(pieces: Lines, form: Format | None, source: Source) -> list[tuple[int, str]]:
    """The first lines, and no more than tell the format: a pipe may be slow to give them."""
    sample, size = [], 0
    for item in pieces:
        sample.append(item)
        size += len(item[1])
        told = form in ("jsonl", "json", "text") or _OBJECT_LINE.match(item[1])
        if told or len(sample) == _SAMPLE_LINES or size > MAX_RECORD_BYTES:
            break
        if not item[1].isspace() and source.pauses_after(item[0]):
            break
    return sample


def _json_format(lines: list[str]) -> Format | None:
    """What the lines hold counts for more than the file's name: `.json` is often JSON Lines."""
    if not lines:
        return "jsonl"
    if _ARRAY.match(lines[0][:4096]):
        return "json"
    if _OBJECT.match(lines[0][:4096]):
        indented = len(lines) > 1 and lines[1].lstrip().startswith('"')
        return "json" if indented or lines[0].rstrip().endswith("},") else "jsonl"
    # A capture often begins in the middle of a record.
    return "jsonl" if len(lines) == 2 and _OBJECT_LINE.match(lines[1]) else None
