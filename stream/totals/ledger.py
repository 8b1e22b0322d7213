"""Writes totals, each raw record exactly once, by keeping a mark for each partition.

A mark is the next offset that Redis has not counted. It belongs to one incarnation of the raw
topic, and never expires.
"""

import copy
import math
import secrets
from importlib import resources
from typing import Any, Self

import msgspec
from redis import ResponseError
from redis.asyncio import Redis

from moodwire.models.errors import MoodwireError
from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.totals.examples import Sampled
from moodwire.stream.totals.layout import SECONDS, Mark, Summary, key
from moodwire.stream.totals.tally import Minute
from moodwire.stream.workspace import Workspace

_RAISE = """
if tonumber(ARGV[1]) > tonumber(redis.call('GET', KEYS[1]) or 0) then
  redis.call('SET', KEYS[1], ARGV[1])
end
"""


class Move(msgspec.Struct, frozen=True):
    """A partition's mark goes from `start` to `end`, past the records that `summary` counts."""

    partition: int
    start: int
    end: int
    summary: Summary


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """What a batch adds. One that is not `live` is part of a rebuild."""

    moves: list[Move]
    minutes: list[Minute]
    examples: list[Sampled] = []
    deleted: list[str] = []
    deleted_bits: list[int] = []
    live: bool = True


async def read_marks(redis: Redis, workspace: Workspace, incarnation: str) -> dict[int, Mark]:
    stored: Any = await redis.hgetall(key(workspace, f"marks:{incarnation}"))
    fields = {name.decode(): int(number) for name, number in stored.items()}
    return {
        int(partition): Mark(
            offset,
            Summary(*(fields.get(f"{partition}:{name}", 0) for name in Summary.__struct_fields__)),
            fields.get(f"{partition}:time", 0),
        )
        for partition, offset in fields.items()
        if partition.isdigit()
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
        self._secret = secrets.token_bytes(32)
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

    def of(self, incarnation: str) -> Self:
        """The same totals, with the marks of another raw topic."""
        other = copy.copy(self)
        other.incarnation = incarnation
        return other

    async def marks(self) -> dict[int, Mark]:
        return await read_marks(self._redis, self._workspace, self.incarnation)

    async def add(self, entry: Entry) -> bool:
        """Add the entry and move its marks, in one step, if each is where its move starts."""
        marks, packed = self._key(f"marks:{self.incarnation}"), msgspec.msgpack.encode(entry)
        return bool(await self._add([marks], [self._key(""), self._keep, packed]))

    async def declare_incomplete(self, before: int) -> None:
        """Windows that start before this second may lack posts."""
        await self._redis.register_script(_RAISE)([self._key("whole-from")], [before])

    async def forget_examples(self) -> None:
        async for name in self._redis.scan_iter(self._key("example*"), count=10_000):
            await self._redis.unlink(name)

    async def secret(self) -> bytes:
        """The key of the author hashes. The first worker to ask makes it, or puts it back."""
        async with self._redis.pipeline() as both:
            name = self._key("secret")
            both.set(name, self._secret, nx=True)
            both.get(name)
            self._secret = bytes((await both.execute())[1])
        return self._secret

    async def refuse_eviction(self) -> None:
        """An evicted total would go unnoticed, since its mark stays."""
        try:
            memory = await self._redis.info("memory")
        except ResponseError:
            return  # This user may not ask.
        policy = memory.get("maxmemory_policy", "noeviction")
        if memory.get("maxmemory") and policy != "noeviction":
            raise MoodwireError(
                f"Redis has the maxmemory-policy {policy}, and would drop totals unnoticed "
                "when it is full. Set that to noeviction."
            )

    def _key(self, name: str) -> str:
        return key(self._workspace, name)
