"""The partition of each key, as Kafka's default partitioner chooses it, for a whole batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from moodwire.models.kernels import kernel

_SEED, _MIX, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def by_partition(keys: Sequence[bytes], partitions: int) -> list[Sequence[int]]:
    """For each partition, the indexes of its keys, in order."""
    if partitions == 1:
        return [range(len(keys))]
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    chosen = _murmur2(np.frombuffer(b"".join(keys), np.uint8), lengths) % partitions
    order = np.argsort(chosen, kind="stable").tolist()
    ends = np.bincount(chosen, minlength=partitions).cumsum().tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


@kernel
def _murmur2(data: NDArray[np.uint8], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The low 31 bits of MurmurHash2 of each key. A test holds it to aiokafka's."""
    hashes = np.empty(len(lengths), np.int64)
    start = 0
    for i, length in enumerate(lengths):
        state = _SEED ^ length
        for at in range(0, length, 4):
            size = min(4, length - at)
            word = np.int64(0)
            for byte in range(size):
                word |= np.int64(data[start + at + byte]) << (8 * byte)
            if size == 4:
                word = word * _MIX & _WORD
                word = (word ^ word >> 24) * _MIX & _WORD
                state = (state * _MIX & _WORD) ^ word
            else:
                state = (state ^ word) * _MIX & _WORD
        state = (state ^ state >> 13) * _MIX & _WORD
        hashes[i] = (state ^ state >> 15) & 0x7FFFFFFF
        start += length
    return hashes
