"""`moodwire dead`."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moodwire.cli.options import Flat
from moodwire.cli.repeats import Seen
from moodwire.cli.report import print_json
from moodwire.cli.sources.record import Position, Records
from moodwire.cli.sources.sink import ResumableSink
from moodwire.cli.terminal import safe
from moodwire.stream.connection import Connection
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.records import Dead
from moodwire.stream.tail import Tail
from moodwire.stream.topics import Topics
from moodwire.stream.workspace import Workspace

SHOWN_CHARACTERS = 200
COMMIT_EVERY = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DeadSettings:
    cause: str | None = None
    """Only the dead letters with this cause, such as missing_text."""
    send: bool = False
    """Send them to the raw topic again, each at most once."""
    json: bool = False
    """Print JSON Lines instead of a table."""


class Letter(NamedTuple):
    dead: Dead
    partition: int
    offset: int
    timestamp: int


def dead(
    *,
    settings: Flat[DeadSettings] = DeadSettings(),
    workspace: Flat[Workspace] = Workspace(),
    connection: Flat[Connection] = Connection(),
) -> None:
    """List dead letters by cause, or send them again.

    Send them again once the cause is mended, for instance when the workers have been told the name
    of the text field. Those that fail again become new dead letters.
    """
    connection = connection.located(workspace.home)
    asyncio.run(connection.check_kafka())
    with Tail(connection, workspace, "dead") as tail:
        letters = (each for each in _letters(tail) if settings.cause in (None, each.dead.cause))
        if settings.send:
            print_json(_send(letters, connection, workspace))
        else:
            _list(letters, as_json=settings.json)


def _letters(tail: Tail) -> Iterator[Letter]:
    seen, decode = Seen(), msgspec.json.Decoder(Dead).decode
    for message in tail.between({}, tail.ends()):
        partition, offset = message.partition() or 0, message.offset() or 0
        try:
            letter = decode(message.value() or b"")
        except (msgspec.DecodeError, UnicodeDecodeError):
            log.warning("The record at offset %s of %s is no dead letter", offset, tail.topic)
            continue
        if seen.is_new(letter):
            yield Letter(letter, partition, offset, message.timestamp()[1])


def _list(letters: Iterator[Letter], *, as_json: bool) -> None:
    counts: Counter[str] = Counter()
    latest: dict[str, Dead] = {}
    for letter in letters:
        counts[letter.dead.cause] += 1
        latest[letter.dead.cause] = letter.dead
    table = Table("Cause", "Count", "Latest reason", "Its record", box=None)
    for cause, count in counts.most_common():
        reason = latest[cause].reason
        record = latest[cause].raw.decode(errors="backslashreplace")[:SHOWN_CHARACTERS]
        if as_json:
            print_json({"cause": cause, "count": count, "reason": reason, "record": record})
        table.add_row(*(Text(safe(cell)) for cell in (cause, f"{count:,}", reason, record)))
    if not as_json:
        Console().print(table if counts else "No dead letters.")


def _send(
    letters: Iterator[Letter], connection: Connection, workspace: Workspace
) -> dict[str, int]:
    """Counts the letters by what became of them."""
    counts = dict.fromkeys(("sent", "sent_before", "cut_short", "part_of_page"), 0)
    limit, reader = Topics(connection, workspace).raw_limit(), PayloadReader()
    sinks: dict[str, ResumableSink] = {}
    for letter, partition, offset, timestamp in letters:
        # A position for each cause, so that sending one cause does not pass over the others.
        if (name := f"dead/{partition}/{letter.cause}") not in sinks:
            sinks[name] = ResumableSink(connection, workspace, limit, name.encode())
        sink = sinks[name]
        if len(letter.raw) < letter.size:
            counts["cut_short"] += 1
        elif len(reader.read(letter.raw)) > 1:
            # The page's other posts were scored, and would count twice.
            counts["part_of_page"] += 1
        # The timestamp tells a new letter at an old offset, in a topic that was made anew.
        elif offset < sink.start.offset and timestamp <= sink.start.check:
            counts["sent_before"] += 1
        else:
            counts["sent"] += 1
            with sink.explained():
                sink.put(Records([letter.raw], Position(offset + 1, timestamp)))
            if counts["sent"] % COMMIT_EVERY == 0:
                _commit(sinks)
    _commit(sinks)
    return counts


def _commit(sinks: dict[str, ResumableSink]) -> None:
    for sink in sinks.values():
        with sink.explained():
            sink.commit()
