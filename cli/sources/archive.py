"""Files as a source: where to resume one, and how to replay it at its own pace."""

import itertools
import logging
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from moodwire.cli.sources.record import IDLE, IDLE_SECONDS, Position, Record
from moodwire.models.errors import MoodwireError
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Post

LONG_WAIT_SECONDS = 60

log = logging.getLogger(__name__)


class AlreadyFed(MoodwireError):
    pass


def resumed(path: Path, raws: Iterator[bytes], start: Position) -> Iterator[Record]:
    """The records after `start`, provided that those before it are the ones that were fed."""
    count = checksum = 0
    for raw in itertools.islice(raws, start.offset):
        count, checksum = count + 1, zlib.crc32(raw, checksum)
    if Position(count, checksum) != start:
        raise MoodwireError(
            f"{path} has changed since {start.offset:,} of its records were fed, or is now read "
            "with other options, so it cannot be resumed. --again feeds all of it, and counts "
            "those records twice."
        )
    for raw in raws:
        if count and count == start.offset:
            log.info("Resuming %s after the %s records fed before", path, f"{count:,}")
        count, checksum = count + 1, zlib.crc32(raw, checksum)
        yield Record(raw, Position(count, checksum))
    if count and count == start.offset:
        raise AlreadyFed(f"{path} has been fed already. --again feeds it again, to count twice.")


def paced(
    records: Iterable[Record], reader: PayloadReader, speed: float
) -> Iterator[Record | None]:
    """Holds each record back until its post's time, on a clock `speed` times as fast as ours."""
    origin: tuple[float, float] | None = None
    for record in records:
        posts = (item for item in reader.read(record.raw) if isinstance(item, Post))
        if written := next((post.time.timestamp() for post in posts if post.time), None):
            origin = origin or (written, time.monotonic())
            due = origin[1] + (written - origin[0]) / speed
            if (wait := due - time.monotonic()) > LONG_WAIT_SECONDS:
                log.info("The next post is due in %s s. A higher --speed shortens that", int(wait))
            while (wait := due - time.monotonic()) > 0:
                yield IDLE
                time.sleep(min(wait, IDLE_SECONDS))
        yield record
