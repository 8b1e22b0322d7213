"""Posts with their labels, for `evaluate`, `train` and the gate."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import msgspec

from moodwire.models.sentiment import Class
from moodwire.stream.files import labels
from moodwire.stream.files.header import KAGGLE, SENTIMENT140
from moodwire.stream.files.labels import Key, LabelOptions, Scheme
from moodwire.stream.files.options import FileOptions
from moodwire.stream.files.reader import InputFile
from moodwire.stream.files.record import FileRecord
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.payloads.fields import plain_name
from moodwire.stream.payloads.limits import shown
from moodwire.stream.payloads.reader import decode
from moodwire.stream.posts import Post, Unreadable

_MOST_NUMBERS = 100


class LabelledPost(msgspec.Struct, frozen=True, gc=False):
    """`label` is None for a post that has none, as in a raw archive."""

    line: int
    post: Post
    label: Class | None


class BadRow(msgspec.Struct, frozen=True, gc=False):
    line: int
    reason: str


class _Row(msgspec.Struct, array_like=True, gc=False):
    line: int
    post: Post | None
    key: Key | None = None
    fault: str = ""


def read_labelled(
    path: Path | str,
    options: FileOptions = FileOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> Iterator[LabelledPost | BadRow]:
    with InputFile(path, options) as file:
        yield from labelled_posts(file, label_options)


def labelled_posts(file: InputFile, options: LabelOptions) -> Iterator[LabelledPost | BadRow]:
    """A file's posts and bad rows, in order. Deletions and notices are passed over."""
    given = options.scheme()
    scheme, rows = labels.WORDS | given, _rows(file, options)
    for row in rows:
        if isinstance(row.key, float) and not given:
            yield from _numbered(row, rows, file)
        else:
            yield _resolved(row, scheme)


def _numbered(
    first: _Row, rest: Iterator[_Row], file: InputFile
) -> Iterator[LabelledPost | BadRow]:
    """Only the whole of a file's numbers can say what they mean, so the rows wait on disk."""
    numbers: set[float] = set()
    with tempfile.TemporaryFile() as waiting:
        row: _Row | None = first
        while row is not None:
            if isinstance(row.key, float) and len(numbers) < _MOST_NUMBERS:
                numbers.add(row.key)
            waiting.write(msgspec.json.encode(row) + b"\n")
            row = next(rest, None)
        scheme = labels.WORDS | (
            _layout_scheme(file, numbers) or labels.numeric_scheme(numbers, file.title)
        )
        waiting.seek(0)
        read = msgspec.json.Decoder(_Row).decode
        for line in waiting:
            yield _resolved(read(line), scheme)


def _layout_scheme(file: InputFile, numbers: set[float]) -> Scheme | None:
    """Two well-known layouts come with a scheme of their own."""
    names = [plain_name(name) for name in file.header.names] if file.header else []
    for layout, scheme in ((SENTIMENT140, labels.ZERO_TO_FOUR), (KAGGLE, labels.BINARY)):
        if sorted(names) == sorted(map(plain_name, layout)) and numbers <= scheme.keys():
            return scheme
    return None


def _resolved(row: _Row, scheme: Scheme) -> LabelledPost | BadRow:
    if row.post is None:
        return BadRow(row.line, row.fault)
    if row.key is None:
        return LabelledPost(row.line, row.post, None)
    if row.key in scheme:
        return LabelledPost(row.line, row.post, scheme[row.key])
    label = f"{row.key:g}" if isinstance(row.key, float) else shown(row.key)
    return BadRow(
        row.line, f"The label {label} is not negative, neutral or positive: map it with --labels."
    )


def _rows(file: InputFile, options: LabelOptions) -> Iterator[_Row]:
    # Nothing learns from a post's time, so an odd date must not cost a row its label.
    reader = PayloadReader(replace(file.options, time_field=file.options.time_field or ""))
    read, label_of = reader.read, _label_reader(file, options)
    for record in file:
        for item in read(record.raw):
            if isinstance(item, Post):
                yield _Row(record.line, item, labels.label_key(label_of(record)))
            elif isinstance(item, Unreadable):
                # A row that fails only by its date still tells which numbers the file uses.
                label = label_of(record) if item.cause == "invalid_time" else None
                yield _Row(record.line, None, labels.label_key(label), record.explain(item.reason))


def _label_reader(file: InputFile, options: LabelOptions) -> Callable[[FileRecord], object]:
    if file.header is None:
        find = lru_cache(maxsize=8)(options.find)

        def of_json(record: FileRecord) -> object:
            value = decode(record.raw)
            return value.get(find(tuple(value))) if isinstance(value, dict) else None

        return of_json
    names = file.header.names
    if (key := options.find(names)) is not None:
        column = names.index(key)
        return lambda record: record.cells[column] if record.cells else None
    if options.label_field:
        raise file.header.lacks(options.label_field, file.title)
    return lambda _: None
