"""Runs sources side by side into the raw topic: files in turn, each live source on its own."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException

from moodwire.cli.sources import live
from moodwire.cli.sources.archive import AlreadyFed, gathered, paced, skip_fed
from moodwire.cli.sources.bad_rows import checked
from moodwire.cli.sources.demo import demo
from moodwire.cli.sources.record import Position, Records
from moodwire.cli.sources.sink import ResumableSink, Sink
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.files import FileOptions, InputFile, read_records
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.topics import Topics
from moodwire.stream.workspace import Workspace

LIVE = ("bluesky", "mastodon", "x")
_NO_FILES = (*LIVE, "demo", "-")
COMMIT_SECONDS = 0.25
STOP_SECONDS = 3
# A file's records are handed on in runs of this size, which spreads the cost of each step.
RUN_BYTES = 64 << 10


@dataclass(frozen=True, kw_only=True)
class FeedSettings:
    again: bool = False
    """Feed a file from its start even if it was fed before, and Bluesky from now."""
    speed: float | None = None
    """Replay files at this multiple of the pace at which their posts were written."""

    def __post_init__(self) -> None:
        if self.speed is not None and not 0 < self.speed < math.inf:
            raise MoodwireError(f"--speed must be a number above 0, not {self.speed}.")


@dataclass(frozen=True)
class Sources:
    """What to feed. Making one checks all that can be checked before any server is needed."""

    names: Sequence[str]
    settings: FeedSettings
    options: FileOptions
    live: live.Live

    def __post_init__(self) -> None:
        places = [name if name in _NO_FILES else Path(name).resolve() for name in self.names]
        for name, place in zip(self.names, places, strict=True):
            if places.count(place) > 1:
                raise MoodwireError(f"{name} is named twice, which would count its posts twice.")
            if name in LIVE:
                self.live.check(name)
            elif name not in _NO_FILES:
                if not Path(name).exists():
                    raise MoodwireError(
                        f"{name} is no file, and none of: {', '.join(LIVE)}, demo, or - for "
                        "standard input."
                    )
                if Path(name).is_file() or Path(name).is_dir():
                    next(read_records(name, self.options), None)

    def identity(self, path: Path) -> bytes:
        """Its name and first record, which outlast a move, growth and a change of field options."""
        with InputFile(path, self.options) as file:
            first = next(iter(file), None)
        start = first and (ascii(first.cells).encode() if first.cells else first.raw)
        return b"/".join([bytes(Path(path.name)), start or b""])


class Feeder:
    """Feeds in the background while it is entered.

    `resume` keeps positions in Kafka, and `finite` gives the demo an end. After every `lead`
    bytes a source is held, until `done` releases it. `on_bad_row` is told of the records that
    are seen to be unreadable, which are sent all the same.
    """

    def __init__(
        self,
        sources: Sources,
        connection: Connection,
        workspace: Workspace,
        *,
        resume: bool = True,
        finite: bool = False,
        lead: float = math.inf,
        on_bad_row: Callable[[str], None] | None = None,
    ) -> None:
        self._sources, self._finite, self._lead = sources, finite, lead
        self._on_bad_row = on_bad_row
        self._resume = resume and not connection.in_memory
        self._target = (connection, workspace, Topics(connection, workspace).raw_limit())
        self._stopping = threading.Event()
        self._free = threading.Event()
        self._free.set()
        self._errors: list[Exception] = []
        self._sent = dict.fromkeys(sources.names, 0)
        self.skipped: list[AlreadyFed] = []
        alone = [name for name in sources.names if name in _NO_FILES]
        files = [name for name in sources.names if name not in alone]
        # Daemons, because one may be blocked on standard input or a socket when we are to stop.
        self._threads = [
            threading.Thread(target=self._run, args=[names], daemon=True)
            for names in (files, *([name] for name in alone))
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._free.set()
        self._join(STOP_SECONDS)

    @property
    def sent(self) -> int:
        return sum(self._sent.values())

    def done(self, wait: float = 0, release: Callable[[], bool] = lambda: True) -> bool:
        """Whether every source has ended and the brokers hold it all. Raises a source's error."""
        if not self._free.is_set() and release():
            self._free.set()
        ended = self._join(wait)
        if self._errors:
            raise self._errors[0]
        return ended

    def _join(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return not any(thread.is_alive() for thread in self._threads)

    def _run(self, names: Sequence[str]) -> None:
        try:
            for name in names:
                try:
                    self._pump(name, *self._open(name))
                except AlreadyFed as skipped:
                    self.skipped.append(skipped)
                if self._stopping.is_set():
                    return
        except Exception as error:
            self._errors.append(error)

    def _open(self, name: str) -> tuple[Sink, Iterable[Records]]:
        sources, speed = self._sources, self._sources.settings.speed
        match name:
            case "demo":
                return Sink(*self._target), demo(finite=self._finite, speed=speed)
            case "mastodon":
                return Sink(*self._target), live.mastodon(sources.live)
            case "x":
                return Sink(*self._target), live.x(sources.live)
            case "bluesky":
                sink, start = self._resumable(b"bluesky")
                return sink, live.bluesky(sources.live, start)
        path = Path(name)
        if whole := name != "-" and path.is_file():
            sink, start = self._resumable(sources.identity(path))
        else:
            sink, start = Sink(*self._target), Position()
        # A pipe's next record, or one that is not yet due, must not hold back those before it.
        source = self._read(path, sink, start, RUN_BYTES if whole and not speed else 0)
        return sink, paced(source, PayloadReader(), speed) if speed else source

    def _read(self, path: Path, sink: Sink, start: Position, enough: int) -> Iterator[Records]:
        with InputFile(path, self._sources.options) as file:
            records = skip_fed(path, file.for_topic(), start)
            if self._on_bad_row:
                raws = checked(file, records, sink.largest, self._on_bad_row)
            else:
                raws = (record.raw for record in records)
            yield from gathered(raws, start, enough)

    def _resumable(self, source: bytes) -> tuple[Sink, Position]:
        sink = ResumableSink(*self._target, source) if self._resume else Sink(*self._target)
        return sink, Position() if self._sources.settings.again else sink.start

    def _pump(self, name: str, sink: Sink, source: Iterable[Records]) -> None:
        due, size = time.monotonic() + COMMIT_SECONDS, 0
        with sink.explained():
            try:
                for records in source:
                    if records.raws:
                        sink.put(records)
                        self._sent[name] += len(records.raws)
                        size += sum(map(len, records.raws))
                    if time.monotonic() < due and size < self._lead:
                        continue
                    sink.commit()
                    if self._stopping.is_set():
                        return
                    if size >= self._lead:
                        self._free.clear()
                        self._free.wait()
                        size = 0
                    due = time.monotonic() + COMMIT_SECONDS
            except KafkaException:
                with suppress(KafkaException):
                    sink.abort()
                raise
            except Exception:
                # The source broke, but what it gave until then is good.
                sink.commit()
                raise
            sink.commit()
