"""What the pipeline has done since `up` began, asked of Kafka and Redis."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import redis

from moodwire.cli.repeats import Seen
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.progress import caught_up
from moodwire.stream.records import Dead, Origin, Scored
from moodwire.stream.tail import Tail
from moodwire.stream.topics import Topics
from moodwire.stream.totals.layout import Summary, Total
from moodwire.stream.totals.reader import EACH, Totals, select
from moodwire.stream.totals.table import csv_header, csv_rows
from moodwire.stream.workspace import Workspace

SAVED = ("scored.jsonl", "dead.jsonl", "totals.csv")

T = TypeVar("T")


class _Traced(msgspec.Struct):
    origin: Origin


class Observer:
    def __init__(self, connection: Connection, workspace: Workspace) -> None:
        self._connection, self._workspace = connection, workspace
        self._topics = Topics(connection, workspace)
        self._redis = connection.async_redis_client()
        self._totals = Totals(self._redis, workspace)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._loop = stack.enter_context(asyncio.Runner())
            stack.callback(lambda: self._loop.run(self._redis.aclose()))
            self._scored = stack.enter_context(Tail(self._connection, self._workspace, "scored"))
            self._dead = stack.enter_context(Tail(self._connection, self._workspace, "dead"))
            self._starts = {tail: tail.ends() for tail in (self._scored, self._dead)}
            self._before = self._ask(self._totals.summary())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def summary(self) -> Summary:
        now = msgspec.structs.asdict(self._ask(self._totals.summary()))
        return Summary(**{name: count - getattr(self._before, name) for name, count in now.items()})

    def caught_up(self) -> bool:
        return self._ask(caught_up(self._topics, self._redis, self._workspace))

    def latest(self, count: int) -> list[Scored]:
        ends = self._scored.ends()
        starts = {part: max(end - count, 0) for part, end in ends.items()}
        messages = sorted(self._scored.between(starts, ends), key=lambda each: each.timestamp())
        return [msgspec.json.decode(each.value() or b"", type=Scored) for each in messages[-count:]]

    def first_dead(self) -> Dead | None:
        record = next(self._records(self._dead), None)
        return msgspec.json.decode(record, type=Dead) if record else None

    def regions(self, days: int) -> list[Total]:
        """Each region's total over the newest days that have posts."""
        starts = self._ask(self._totals.starts("day", last=days))
        return self._ask(self._totals.summed("day", starts, select(region=EACH)))

    def save(self, folder: Path) -> None:
        """This run's scored records and dead letters, each once, and the workspace's totals."""
        summary = self.summary()
        scored, dead, totals = (folder / name for name in SAVED)
        for tail, path, expected in (
            (self._scored, scored, summary.scored),
            (self._dead, dead, summary.dead),
        ):
            with path.open("wb") as file:
                written = sum(1 for record in self._records(tail) if file.write(record + b"\n"))
            if written < expected:
                raise MoodwireError(
                    f"{path} holds only {written:,} of {expected:,} records, because Kafka has "
                    "already dropped the rest. --kafka memory keeps just a few megabytes."
                )
        self._ask(self._save_totals(totals))

    async def _save_totals(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write(csv_header())
            async for totals in self._totals.export("minute"):
                file.write(csv_rows(totals))

    def _records(self, tail: Tail) -> Iterator[bytes]:
        seen, decode = Seen(), msgspec.json.Decoder(_Traced).decode
        for message in tail.between(self._starts[tail], tail.ends()):
            if (record := message.value()) and seen.is_new(decode(record).origin):
                yield record

    def _ask(self, question: Coroutine[Any, Any, T]) -> T:
        try:
            return self._loop.run(question)
        except redis.RedisError as error:
            address = self._connection.redis_address
            raise MoodwireError(f"Cannot use Redis at {address}: {error}") from None
