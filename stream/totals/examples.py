"""Chooses the example posts of a batch.

Only originals are ever chosen, so no repost of a deleted post can be shown.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from moodwire.stream.records import Region, Scored
from moodwire.stream.totals.layout import regions_of, series_name

# A post's id, its bit among the deletions, its record, its time, and the series that it stands for.
Sampled = tuple[str, int, str, int, list[str]]

# Deletions are remembered as bits of a fixed table. A shared bit only costs an example.
DELETION_BITS = 1 << 26
PER_MINUTE = 20
PER_KIND = 12
QUOTAS_KEPT = 50_000


def deletion_bit(post_id: str) -> int:
    return zlib.crc32(post_id.encode()) % DELETION_BITS


class Sampler:
    """Takes a few posts a minute from each series, so that examples spread over time."""

    def __init__(self) -> None:
        self._taken: dict[tuple[int, str], int] = {}

    def choose(self, scored: Sequence[Scored], records: Sequence[bytes]) -> list[Sampled]:
        """`records` are the same posts as JSON."""
        if len(self._taken) > QUOTAS_KEPT:
            self._taken.clear()
        kinds = defaultdict(list)
        for i, post in enumerate(scored):
            if not post.repost and post.score is not None:
                kinds[post.region, post.watches].append(i)
        examples, taken = [], self._taken
        for (region, watches), alike in kinds.items():
            series = _listed_under(region, watches)
            # A few of each kind bound the work, and keep quiet regions and watches in.
            for i in alike[:: math.ceil(len(alike) / PER_KIND)]:
                post = scored[i]
                time = int(post.time.timestamp()) if post.time else 0
                minute, wanted = time // 60, []
                for name in series:
                    if (count := taken.get((minute, name), 0)) < PER_MINUTE:
                        taken[minute, name] = count + 1
                        wanted.append(name)
                if wanted:
                    record = records[i].decode()
                    examples.append((post.id, deletion_bit(post.id), record, time, wanted))
        return examples


@lru_cache(maxsize=4096)
def _listed_under(region: Region | None, watches: tuple[str, ...]) -> list[str]:
    places = [series_name(name, None, None) for name in (None, *regions_of(region))]
    return places + [series_name(None, None, watch) for watch in watches]
