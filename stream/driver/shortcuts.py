"""Ways past the Python that aiokafka would run for every record."""

import time
from collections.abc import Sequence
from typing import Any

import cramjam
from aiokafka import conn
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record._crecords import default_records

Headers = list[tuple[str, bytes]]


def unpack_quickly() -> None:
    """For every consumer of this process."""
    # aiokafka copies each record into a dataclass, which costs more than decoding it did.
    # The decoded record has the same offset, timestamp, key, value and headers.
    PartitionRecords._consumer_record = lambda _, tp, record: record
    PartitionRecords.__iter__ = lambda self: self._records_iterator
    # Its own makes a second copy of all that it unpacks.
    default_records.lz4_decode = cramjam.lz4.decompress
    # Or the socket is paused and resumed for every piece of a fetch.
    conn.READER_LIMIT = 16 << 20


def fill(batch: Any, records: Sequence[tuple[bytes, bytes]], start: int, headers: Headers) -> int:
    """Fill an empty `BatchBuilder` with keys and values from `start` on. Returns where it ended."""
    append, now, end = batch._builder.append, int(time.time() * 1000), len(records)
    for at in range(start, end):
        key, value = records[at]
        # The first record is always taken.
        if append(at - start, now, key, value, headers) is None:
            end = at
            break
    batch._relative_offset = end - start
    return end
