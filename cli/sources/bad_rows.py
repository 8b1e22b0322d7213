"""Names the records of a file that will become dead letters, as far as that costs little."""

from collections.abc import Callable, Iterator
from itertools import islice

from moodwire.cli.sources.sink import too_large
from moodwire.stream.files import FileRecord, InputFile
from moodwire.stream.payloads import PayloadReader, envelope
from moodwire.stream.posts import Unreadable

# Reading every record would halve the speed of a feed.
READ_IN_FULL = 10_000
_FAULT = b'{"%s":' % envelope.KEY.encode()
_CLOSED = ord("}")


def checked(
    file: InputFile, records: Iterator[FileRecord], largest: int, report: Callable[[str], None]
) -> Iterator[bytes]:
    """The records' bytes. After the first ones, only those that look broken are read."""
    read = PayloadReader().read

    def check(record: FileRecord) -> None:
        raw = record.raw
        for item in [too_large(raw, largest)] if len(raw) > largest else read(raw):
            if isinstance(item, Unreadable):
                report(f"{file.title}, line {record.line}: {record.explain(item.reason)}")

    for record in islice(records, READ_IN_FULL):
        check(record)
        yield record.raw
    # With field options, each record lies inside an envelope.
    start = len(envelope.opening(file.options))
    end = -2 if start else -1
    for record in records:
        raw = record.raw
        if raw[end] != _CLOSED or raw.startswith(_FAULT, start) or len(raw) > largest:
            check(record)
        yield raw
