"""Finds a table's delimiter and header in its first lines."""

import csv
import re
from dataclasses import dataclass, replace

from moodwire.models.errors import MoodwireError
from moodwire.stream.files.options import FileOptions
from moodwire.stream.payloads.fields import plain_name
from moodwire.stream.payloads.limits import shown

# A table of one column has no delimiter, so a comma in it is text.
NO_DELIMITER = "\x1f"
SENTIMENT140 = ("sentiment", "id", "date", "query", "user", "text")
KAGGLE = ("tweet_id", "sentiment", "tweet")

_DELIMITERS = ",;\t|"
_HEADERLESS = {
    SENTIMENT140: re.compile(r"[024]\t\d+\t[^\t]*\d:\d\d.*", re.DOTALL),
    KAGGLE: re.compile(r"\d+\t[01]\t.*", re.DOTALL),
}
_LONGEST_HEADER = 64 * 1024
_IDENTIFIER = re.compile(r"[^\W\d][\w.]*")


@dataclass(frozen=True)
class Header:
    """`line` is the header's own line, or the one above the first row if there is none.

    `spaced` says that a space follows each delimiter, as in a table typed by hand.
    """

    names: tuple[str, ...]
    delimiter: str
    line: int
    spaced: bool = False

    def lacks(self, name: str, title: str) -> MoodwireError:
        found = ", ".join(map(shown, self.names[:20]))
        return MoodwireError(f"{title} has no column named {shown(name)}: it has {found}.")


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def find_header(
    sample: list[tuple[int, str]], options: FileOptions, title: str, *, sure: bool
) -> Header | None:
    """`sure` says that the file is a table. Otherwise None means that it is plain text."""
    header = _likeliest(sample, options, title, sure)
    if header is None:
        return None
    _check(header, options, title)
    own = dict(sample).get(header.line, "")
    spaces = own.count(f"{header.delimiter} ")
    return replace(header, spaced=spaces >= max(1, len(header.names) - 1))


def _likeliest(
    sample: list[tuple[int, str]], options: FileOptions, title: str, sure: bool
) -> Header | None:
    splits = {delimiter: _split(sample, delimiter) for delimiter in _DELIMITERS}
    if not splits[","] and not splits[";"]:
        return None
    if options.columns:
        names = tuple(name.strip() for name in options.columns.split(","))
        best = max(splits, key=lambda d: sum(len(row.cells) == len(names) for row in splits[d]))
        return Header(names, best if names[1:] else NO_DELIMITER, 0)
    found = [
        header
        for delimiter, rows in splits.items()
        if (header := _headerless(rows, delimiter) or _named(rows, delimiter, options, sure))
    ]
    if found:
        return min(found, key=lambda h: (h.line, -len(h.names)))
    widest = max(splits.values(), key=_agreement)
    if not _is_unknown_table(widest):
        rows = _split(sample, NO_DELIMITER)
        for row in rows if sure else rows[:1]:
            name = row.cells[0].strip()
            plausible = sure or options.text_field or plain_name(name) == "text"
            if plausible and len(row.cells) == 1 and _names_text([name], options):
                return Header((name,), NO_DELIMITER, row.line)
        if not sure and not options.text_field:
            return None
    columns = ", ".join(shown(cell) for cell in max(widest, key=lambda row: row.filled).cells[:20])
    wanted = f"named {shown(options.text_field)}" if options.text_field else "of text"
    raise MoodwireError(
        f"{title} has no column {wanted} among {columns}. Name it with --text-field, or give "
        "--columns if there is no header, or --format text if each line is a post."
    )


def _split(sample: list[tuple[int, str]], delimiter: str) -> list[_Row]:
    rows = []
    for number, line in sample:
        cells = csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
        row = _Row(number, next(cells, []))
        if row.filled:
            rows.append(row)
    return rows


def _headerless(rows: list[_Row], delimiter: str) -> Header | None:
    first = next((row for row in rows if row.filled > 1), None)
    for names, pattern in _HEADERLESS.items():
        fits = first and len(first.cells) >= len(names) and not any(first.cells[len(names) :])
        if first and fits and pattern.fullmatch("\t".join(first.cells)):
            return Header(names, delimiter, first.line - 1)
    return None


def _named(rows: list[_Row], delimiter: str, options: FileOptions, sure: bool) -> Header | None:
    """The first row that names a text column and is no title."""
    most = 0
    for index, row in enumerate(rows):
        names = tuple(cell.strip() for cell in row.cells)
        if len(names) > 1 and _names_text(row.cells, options):
            below = rows[index + 1 :]
            # A spreadsheet pads a title with empty cells, and pandas leaves its index unnamed.
            title = row.filled == 1 and any(_names_text(r.cells, options) for r in below)
            fits = 2 * sum(len(r.cells) == len(names) for r in below) > len(below)
            prose = any(name.count(" ") > 3 for name in names)
            known = len(options.find(names)) > 1
            if not title and (known or (row.filled > most and (fits or (sure and not prose)))):
                return Header(names, delimiter, row.line)
        most = max(most, row.filled)
    return None


def _names_text(cells: list[str], options: FileOptions) -> bool:
    """Punctuation does not count in a name, but "Post!" is a post and no column."""
    key = options.find(cells).get("text")
    return key is not None and (bool(options.text_field) or key.strip()[-1].isalnum())


def _agreement(rows: list[_Row]) -> int:
    """How many rows share the commonest width, of those with several cells."""
    widths = [len(row.cells) for row in rows if len(row.cells) > 1]
    return max(map(widths.count, widths), default=0)


def _is_unknown_table(rows: list[_Row]) -> bool:
    """Whether these rows are too regular, under too clear a header, to be lines of prose."""
    first = next((row for row in rows if row.filled > 1), None)
    return (
        first is not None
        and _agreement(rows) >= max(3, 0.8 * len(rows))
        and all(_IDENTIFIER.fullmatch(cell) for cell in first.cells if cell)
    )


def _check(header: Header, options: FileOptions, title: str) -> None:
    found = options.find(header.names)
    for role, name in ({"text": "text"} | options.named).items():
        if name and role not in found:
            raise header.lacks(name, title)
    if header.names.count(found["text"]) > 1:
        raise MoodwireError(f"{title} has two columns named {shown(found['text'])}: rename one.")
