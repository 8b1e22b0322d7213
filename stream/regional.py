"""Copies the regions' minute totals from Redis to the regions topic, as they change."""

from typing import Any

import msgspec
from redis.asyncio import Redis

from moodwire.stream.producer import Output, Producer
from moodwire.stream.totals.layout import Total, key
from moodwire.stream.totals.reader import Totals
from moodwire.stream.workspace import Workspace

TOTALS_AT_ONCE = 5000
TURN_MS = 900

_CLEAR_UNCHANGED = """
for field, cell in pairs(cmsgpack.unpack(ARGV[1])) do
  if redis.call('HGET', KEYS[1], field) == cell then redis.call('HDEL', KEYS[1], field) end
end
"""
_encode, _numbers = msgspec.json.Encoder().encode, msgspec.json.Decoder(list[int]).decode


class RegionsPublisher:
    def __init__(self, redis: Redis, workspace: Workspace, producer: Producer) -> None:
        self._redis, self._producer, self._totals = redis, producer, Totals(redis, workspace)
        self._dirty, self._turn = key(workspace, "dirty"), key(workspace, "publishing")
        self._clear = redis.register_script(_CLEAR_UNCHANGED)

    async def publish_in_turn(self) -> None:
        """Two publishers at once do no harm. Taking turns only saves the repeats."""
        if await self._redis.exists(self._dirty) and await self._redis.set(
            self._turn, 1, nx=True, px=TURN_MS
        ):
            await self.publish()

    async def publish(self) -> None:
        whole_from, cursor = await self._totals.whole_from(), 0
        while True:
            found: Any = await self._redis.hscan(self._dirty, cursor, count=TOTALS_AT_ONCE)
            cursor, cells = found[0], {name.decode(): c.decode() for name, c in found[1].items()}
            keys, values = [], []
            for name, cell in cells.items():
                start, _, series = name.partition(" ")
                total = Total.of("minute", int(start), series, _numbers(cell), whole_from)
                keys.append(b"%s/%s" % (series[:-2].encode(), _encode(total.start)[1:-1]))
                values.append(_encode(total))
            await self._producer.send([Output("regions", keys, values)])
            await self._clear([self._dirty], [msgspec.msgpack.encode(cells)])
            if not cursor:
                return
