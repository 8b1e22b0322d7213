"""Reads totals and example posts."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from itertools import compress
from typing import Any

import msgspec
from redis.asyncio import Redis

from moodwire.stream.records import Scored
from moodwire.stream.totals.layout import Span, Summary, Total, key, regions_of, series_name
from moodwire.stream.totals.sums import Remembered, Sums
from moodwire.stream.workspace import Workspace

EACH = "*"
# An export holds about this many totals at a time, or one window.
TOTALS_AT_ONCE = 2000
# More than there are series, so that one scan sees them all.
_WHOLE = 100_000_000

_numbers = msgspec.json.Decoder(list[int]).decode
_scored = msgspec.json.Decoder(Scored).decode


def select(region: str | None = None, lang: str | None = None, watch: str | None = None) -> str:
    """A choice of series. Each part is a name, EACH for every one apart, or None for all together.

    Languages are kept for the world only, and watches for the world, each country and `unplaced`.
    """
    region, lang, watch = (
        "?*" if part == EACH else re.sub(r"[][*?\\]", r"\\\g<0>", part or "")
        for part in (region, lang, watch)
    )
    return series_name(region, lang, watch)


WORLD = select()
EVERYTHING = "*"


class Totals:
    """Times are seconds since 1970. A series with no posts in a window has no total there."""

    def __init__(self, redis: Redis, workspace: Workspace) -> None:
        self._redis, self._workspace = redis, workspace
        self._remembered = Remembered()

    async def starts(
        self, span: Span, since: float = -1e18, until: float = 1e18, last: int | None = None
    ) -> list[int]:
        """The windows with data that start in [since, until), oldest first, or the last few."""
        found: Any = await self._redis.zrevrangebyscore(
            self._key(f"starts:{span}"), f"({until}", since, 0, -1 if last is None else last
        )
        return [int(start) for start in reversed(found)]

    async def whole_from(self) -> int:
        """Windows that start before this may lack posts, because Redis lost data for good."""
        return int(await self._redis.get(self._key("whole-from")) or -(2**62))

    async def read(self, span: Span, starts: Sequence[int], chosen: str = WORLD) -> list[Total]:
        """A total for each window and chosen series."""
        whole_from = await self.whole_from()
        return [
            Total.of(span, start, series.decode(), _numbers(cell), whole_from)
            for start, window in zip(starts, await self._windows(span, starts, chosen), strict=True)
            for series, cell in sorted(window.items())
        ]

    async def sums(self, span: Span, starts: Sequence[int], chosen: str) -> dict[int, Sums]:
        """The chosen series of each window that has posts. An unchanged one is not read again."""
        # Every post changes the world's total. It is read first, so that it is never the newer.
        worlds = zip(starts, await self._windows(span, starts, WORLD), strict=True)
        stamps = {start: cell for start, world in worlds for cell in world.values()}
        found = {
            start: sums
            for start, stamp in stamps.items()
            if (sums := self._remembered.get((span, start, chosen), stamp))
        }
        if changed := [start for start in stamps if start not in found]:
            windows = await self._windows(span, changed, chosen)
            read = await asyncio.to_thread(lambda: list(map(Sums.of, windows)))
            for start, sums in zip(changed, read, strict=True):
                found[start] = sums
                self._remembered.put((span, start, chosen), stamps[start], sums)
        return found

    async def summed(self, span: Span, starts: Sequence[int], chosen: str = WORLD) -> list[Total]:
        """A total for each chosen series over all these windows, dated at the first of them."""
        sums = Sums.add(list((await self.sums(span, starts, chosen)).values()))
        whole_from = await self.whole_from()
        return [
            Total.of(span, min(starts), series.decode(), numbers, whole_from)
            for series, numbers in sorted(zip(sums.series, sums.rows.tolist(), strict=True))
        ]

    async def export(
        self, span: Span, chosen: str = EVERYTHING, since: float = -1e18, until: float = 1e18
    ) -> AsyncIterator[list[Total]]:
        """Every chosen total, oldest first, a few windows at a time."""
        starts, count = await self.starts(span, since, until), 1
        while starts:
            totals = await self.read(span, starts[:count], chosen)
            yield totals
            del starts[:count]
            count = min(count * TOTALS_AT_ONCE // (len(totals) + count) + 1, 2 * count)

    async def examples(
        self,
        region: str | None = None,
        watch: str | None = None,
        since: float = -1e18,
        until: float = 1e18,
    ) -> list[Scored]:
        """A sample of the original posts of a region, a watch or both, oldest first."""
        series = series_name(None if watch else region, None, watch)
        ids: Any = await self._redis.zrangebyscore(
            self._key(f"examples:{series}"), since, f"({until}"
        )
        async with self._redis.pipeline(transaction=False) as each:
            for post_id in ids:
                each.hget(self._key(f"example:{post_id.decode()}"), "record")
            posts = [_scored(record) for record in await each.execute() if record]
        if watch and region:
            return [post for post in posts if region in regions_of(post.region)]
        return posts

    async def summary(self) -> Summary:
        """What became of every record that the workspace has counted."""
        counts: Any = await self._redis.hgetall(self._key("summary"))
        return Summary(**{name.decode(): int(count) for name, count in counts.items()})

    async def _windows(
        self, span: Span, starts: Sequence[int], chosen: str
    ) -> list[dict[bytes, bytes]]:
        names = [chosen.encode()]
        if chosen != EVERYTHING and ("*" in chosen or "\\" in chosen):
            # One search of the names costs far less than a search of each window.
            found: Any = await self._redis.sscan(self._key("series"), match=chosen, count=_WHOLE)
            names = found[1] or names
        async with self._redis.pipeline(transaction=False) as each:
            for start in starts:
                window = self._key(f"{span}:{start}")
                each.hgetall(window) if chosen == EVERYTHING else each.hmget(window, names)
            windows = await each.execute()
        if chosen == EVERYTHING:
            return windows
        return [dict(compress(zip(names, cells, strict=True), cells)) for cells in windows]

    def _key(self, name: str) -> str:
        return key(self._workspace, name)
