"""Files as a source: where to resume one, and how to replay it at its own pace."""

import logging
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from zlib_ng.zlib_ng import crc32

from moodwire.cli.sources.record import IDLE, IDLE_SECONDS, Position, Records
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileRecord
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Post

LONG_WAIT_SECONDS = 60

log = logging.getLogger(__name__)


class AlreadyFed(MoodwireError):
    pass


def skip_fed(path: Path, records: Iterator[FileRecord], start: Position) -> Iterator[FileRecord]:
    """The records after `start`, provided that those before it are the ones that were fed."""
    count = checksum = 0
    for record in islice(records, start.offset):
        count, checksum = count + 1, crc32(record.raw, checksum)
    if Position(count, checksum) != start:
        raise MoodwireError(
            f"{path} has changed since {start.offset:,} of its records were fed, or is now read "
            "with other options, so it cannot be resumed. --again feeds all of it, and counts "
            "those records twice."
        )
    if not count:
        return records
    if (first := next(records, None)) is None:
        raise AlreadyFed(f"{path} has been fed already. --again feeds it again, to count twice.")
    log.info("Resuming %s after the %s records fed before", path, f"{count:,}")
    return chain([first], records)


def gathered(raws: Iterator[bytes], start: Position, enough: int) -> Iterator[Records]:
    """Runs of `enough` bytes, each with the position after it."""
    count, checksum = start
    while True:
        run, size = [], 0
        try:
            for raw in raws:
                run.append(raw)
                if (size := size + len(raw)) >= enough:
                    break
        finally:
            # If the file is damaged, what came before is good.
            if run:
                count, checksum = count + len(run), crc32(b"".join(run), checksum)
                yield Records(run, Position(count, checksum))
        if not run:
            return


def paced(source: Iterable[Records], reader: PayloadReader, speed: float) -> Iterator[Records]:
    """Holds each record back until its post's time, on a clock `speed` times as fast as ours."""
    origin: tuple[float, float] | None = None
    for records in source:
        posts = (item for item in reader.read(records.raws[0]) if isinstance(item, Post))
        if written := next((post.time.timestamp() for post in posts if post.time), None):
            origin = origin or (written, time.monotonic())
            due = origin[1] + (written - origin[0]) / speed
            if (wait := due - time.monotonic()) > LONG_WAIT_SECONDS:
                log.info("The next post is due in %s s. A higher --speed shortens that", int(wait))
            while (wait := due - time.monotonic()) > 0:
                yield IDLE
                time.sleep(min(wait, IDLE_SECONDS))
        yield records
