"""Chooses the example posts of a batch.

Only originals are ever chosen, so no repost of a deleted post can be shown.
"""

import zlib
from collections import Counter
from collections.abc import Sequence

from moodwire.stream.records import Scored
from moodwire.stream.totals.layout import regions_of, series_name

# A post's id, its bit among the deletions, its record, its time, and the series that it stands for.
Example = tuple[str, int, str, int, list[str]]

# Deletions are remembered as bits of a fixed table. A shared bit only costs an example.
DELETION_BITS = 1 << 26
PER_MINUTE = 20
CANDIDATES = 100
QUOTAS_KEPT = 50_000


def deletion_bit(post_id: str) -> int:
    return zlib.crc32(post_id.encode()) % DELETION_BITS


class Sampler:
    """Takes a few posts a minute from each series, so that examples spread over time."""

    def __init__(self) -> None:
        self._taken: Counter[tuple[int, str]] = Counter()

    def choose(self, scored: Sequence[Scored], records: Sequence[bytes]) -> list[Example]:
        """`records` are the same posts as JSON."""
        if len(self._taken) > QUOTAS_KEPT:
            self._taken.clear()
        usable = [i for i, post in enumerate(scored) if not post.repost and post.score is not None]
        # An even spread bounds the work. One of each kind keeps quiet regions and watches in.
        spread = usable[:: len(usable) // CANDIDATES + 1]
        kinds = {(scored[i].region, scored[i].watches): i for i in usable}
        examples = []
        for i in {*spread, *kinds.values()}:
            post = scored[i]
            time = int(post.time.timestamp()) if post.time else 0
            series = [series_name(name, None, None) for name in (None, *regions_of(post.region))]
            series += [series_name(None, None, watch) for watch in post.watches]
            if wanted := [name for name in series if self._take((time // 60, name))]:
                examples.append((post.id, deletion_bit(post.id), records[i].decode(), time, wanted))
        return examples

    def _take(self, quota: tuple[int, str]) -> bool:
        taken = self._taken[quota] = self._taken.get(quota, 0) + 1
        return taken <= PER_MINUTE
