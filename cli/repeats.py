"""Spots what a server replays, or a worker writes again after a restart."""

from collections import OrderedDict
from collections.abc import Hashable

REMEMBERED = 100_000


class Seen:
    """Remembers the latest keys only, by their 64-bit hashes: a repeat follows close behind."""

    def __init__(self) -> None:
        self._hashes: OrderedDict[int, None] = OrderedDict()

    def is_new(self, key: Hashable) -> bool:
        if (digest := hash(key)) in self._hashes:
            return False
        self._hashes[digest] = None
        if len(self._hashes) > REMEMBERED:
            self._hashes.popitem(last=False)
        return True
