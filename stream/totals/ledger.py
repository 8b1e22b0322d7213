"""Writes totals, each raw record exactly once, by keeping a mark for each partition.

A mark is the next offset that Redis has not counted. It belongs to one incarnation of the raw
topic, and never expires.
"""

import math
import secrets
from importlib import resources
from typing import Any, NamedTuple

import msgspec
from redis.asyncio import Redis

from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.totals.examples import Example
from moodwire.stream.totals.layout import SECONDS, Summary, key
from moodwire.stream.totals.tally import Minute
from moodwire.stream.workspace import Workspace

_RAISE = """
if tonumber(ARGV[1]) > tonumber(redis.call('GET', KEYS[1]) or 0) then
  redis.call('SET', KEYS[1], ARGV[1])
end
"""


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """What a batch adds. One that is not `live` is part of a rebuild."""

    summary: Summary
    minutes: list[Minute]
    examples: list[Example] = []
    deleted: list[str] = []
    deleted_bits: list[int] = []
    live: bool = True


class Mark(NamedTuple):
    """`time` is when a live batch last moved it, in seconds."""

    offset: int = 0
    time: int = 0


async def read_marks(redis: Redis, workspace: Workspace, incarnation: str) -> dict[int, Mark]:
    fields: Any = await redis.hgetall(key(workspace, f"marks:{incarnation}"))
    return {
        int(name): Mark(int(offset), int(fields.get(name + b":time", 0)))
        for name, offset in fields.items()
        if name.isdigit()
    }


class Ledger:
    def __init__(
        self,
        redis: Redis,
        workspace: Workspace,
        incarnation: str,
        settings: TotalsSettings,
        retention: Retention,
    ) -> None:
        self._redis, self._workspace, self.incarnation = redis, workspace, incarnation
        self._add = redis.register_script((resources.files(__package__) / "add.lua").read_text())
        self._keep = msgspec.msgpack.encode(
            {
                "minute": math.ceil(settings.minute_days * SECONDS["day"]),
                "hour": math.ceil(settings.hour_days * SECONDS["day"]),
                "day": math.ceil(settings.day_days * SECONDS["day"]),
                "text": math.ceil(retention.text_hours * SECONDS["hour"]),
                "examples": settings.examples,
            }
        )

    async def marks(self) -> dict[int, Mark]:
        return await read_marks(self._redis, self._workspace, self.incarnation)

    async def add(self, partition: int, expected: int, moved: int, entry: Entry) -> bool:
        """Add the entry and move the mark, in one step, if the mark is the expected one."""
        other_mark = await self._add(
            [self._key(f"marks:{self.incarnation}")],
            [self._key(""), partition, expected, moved, self._keep, msgspec.msgpack.encode(entry)],
        )
        return other_mark is None

    async def declare_incomplete(self, before: int) -> None:
        """Windows that start before this second may lack posts."""
        await self._redis.register_script(_RAISE)([self._key("whole-from")], [before])

    async def forget_examples(self) -> None:
        async for name in self._redis.scan_iter(self._key("example*"), count=10_000):
            await self._redis.unlink(name)

    async def secret(self) -> bytes:
        """The key of the author hashes. The first worker to ask makes it."""
        fresh = secrets.token_bytes(32)
        async with self._redis.pipeline() as both:
            name = self._key("secret")
            both.set(name, fresh, nx=True)
            both.get(name)
            secret: bytes = (await both.execute())[1]
        return secret

    def _key(self, name: str) -> str:
        return key(self._workspace, name)
