"""From a producer's call until a consumer of the scored topic has the post.

    python -m benchmarks.latency FILE... --json

One worker first clears a backlog, which gives its full load. Posts are then sent at 100 a second,
at ten times that, and at half of full load. Each is timed from the moment when it was due, so a
stall cannot hold back the posts that would show it. The baseline is a consumer of the raw topic
itself: what one pass through this Kafka takes, at the same rate, with no worker running.
"""

import argparse
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks import rig
from moodwire.cli.local.process import free_ports
from moodwire.models.errors import MoodwireError
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.records import Origin
from moodwire.stream.topics import create_topics
from moodwire.stream.workspace import Topic

QUIET_RATES = (100, 1000)
TICK_SECONDS = 0.002
# The producer moves to the next partition this often, as Kafka's sticky partitioners do.
STICKY_SECONDS = 0.01


class _Scored(msgspec.Struct, gc=False):
    origin: Origin


_scored = msgspec.json.Decoder(_Scored).decode


def percentiles(
    track: rig.Track, records: Sequence[bytes], rate: int, seconds: float, heard_on: Topic
) -> dict[str, float]:
    """In milliseconds. The first second, in which the clients settle, is left out."""
    client, raw = track.connection.confluent_options(), track.workspace.topic("raw")
    producer = Producer(client | {"compression.type": "lz4", "linger.ms": 2})
    # A consumer with a group of its own that it never joins, since it is given its partitions.
    consumer = Consumer(client | {"group.id": "latency", "enable.auto.commit": False})
    topic, ends = track.workspace.topic(heard_on), track.ends(heard_on)
    offsets, endless = track.ends("raw"), cycle(records)
    total, sent = round(rate * (seconds + 1)), 0
    numbers: dict[tuple[int | None, int | None], int] = {}
    waits = np.zeros(total)
    with closing(consumer):
        consumer.assign([TopicPartition(topic, *end) for end in enumerate(ends)])
        # Both clients connect before the clock starts.
        for partition in range(rig.PARTITIONS):
            producer.produce(raw, next(endless), partition=partition)
            offsets[partition] += 1
        if len(consumer.consume(rig.PARTITIONS, 60)) < rig.PARTITIONS:
            raise MoodwireError(f"The first posts never reached {topic}.")
        start = time.perf_counter()
        while sent < total or numbers:
            if (now := time.perf_counter() - start) > seconds + 60:
                raise MoodwireError(f"{len(numbers):,} posts never reached {topic}.")
            partition = int(now / STICKY_SECONDS) % rig.PARTITIONS
            for record in islice(endless, min(int(now * rate) + 1, total) - sent):
                producer.produce(raw, record, partition=partition)
                numbers[partition, offsets[partition]] = sent
                offsets[partition] += 1
                sent += 1
            producer.poll(0)
            messages = consumer.consume(5000, TICK_SECONDS)
            now = time.perf_counter() - start
            for message in messages:
                origin = message.partition(), message.offset()
                if heard_on == "scored":
                    found = _scored(message.value() or b"").origin
                    origin = found.partition, found.offset
                number = numbers.pop(origin)
                waits[number] = now - number / rate
    shares = {"p50_ms": 50, "p99_ms": 99, "max_ms": 100}
    return {name: round(np.percentile(waits[rate:], p) * 1000, 1) for name, p in shares.items()}


def measure(options: argparse.Namespace, home: Path) -> dict[str, Any]:
    read = PayloadReader().read
    records = [raw for raw in rig.read_load(options.files, 50_000).records if len(read(raw)) == 1]
    with rig.local_servers(home) as connection:
        track, bare = rig.Track.fresh(connection, home), rig.Track.fresh(connection, home)
        for each in (track, bare):
            create_topics(connection, each.workspace)
        track.feed(list(islice(cycle(records), options.backlog)))
        with track.worker(*free_ports(1)):
            start, first = end, last = track.next_batch()
            while last < options.backlog:
                end, last = track.next_batch()
            full = round((last - first) / (end - start))
            rates = {f"{rate}_a_second": rate for rate in QUIET_RATES} | {"half_load": full // 2}
            found = {
                name: percentiles(track, records, rate, options.seconds, "scored")
                for name, rate in rates.items()
            }
        return {"full_load_per_second": full} | {
            name: found[name]
            | {"baseline": percentiles(bare, records, rate, options.seconds / 3, "raw")}
            for name, rate in rates.items()
        }


def main() -> None:
    parser = rig.parser_for(__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--seconds", type=float, default=15, help="at each rate")
    parser.add_argument("--backlog", type=int, default=80_000, help="posts, to find full load")
    rig.run(parser, measure)


if __name__ == "__main__":
    main()
