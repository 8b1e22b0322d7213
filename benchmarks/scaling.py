"""The same posts through one, two and three workers: the totals, and what a post costs.

    python -m benchmarks.scaling FILE... --json

Tweets are dated anew, as if they were live. Workers share the partitions before the posts appear,
all at once, by the commit of one transaction. A further pass sends them to one worker at a steady
6,000 a second, where batches are small. The status is 1 if any total differs between passes, or if
a post costs three workers a quarter more than it costs one.

The first third of the posts is warm-up, and has no part in the costs. Each is that of the
median pass. The tables of docs/sizing.md go to standard error.
"""

import argparse
import re
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import psutil
from confluent_kafka import Producer

from benchmarks import rig, sizing
from moodwire.cli.local.process import Child, free_ports
from moodwire.models.errors import MoodwireError
from moodwire.stream.topics import OUTPUTS, create_topics
from moodwire.stream.totals.layout import SECONDS, key
from moodwire.trainer import intake
from moodwire.trainer.corpus import Corpus
from moodwire.trainer.settings import Selection, TrainerSettings

STEADY = 6000
ALLOWED_GROWTH = 1.25
MIDNIGHT = 1_700_006_400
_DATE = re.compile(rb'"created_at":"[^"]+"')
_MILLISECONDS = re.compile(rb'"timestamp_ms":"\d+"')


def redated(record: bytes, number: int) -> bytes:
    """As if posts came at the steady rate, across a midnight. An archive fills far more minutes."""
    second = MIDNIGHT - 1 + number // STEADY
    date = time.strftime('"created_at":"%a %b %d %H:%M:%S +0000 %Y"', time.gmtime(second))
    return _MILLISECONDS.sub(
        b'"timestamp_ms":"%d000"' % second, _DATE.sub(date.encode(), record, 1)
    )


def send(track: rig.Track, records: Sequence[bytes], rate: int | None) -> None:
    options: dict[str, Any] = {"compression.type": "lz4", "linger.ms": 10, "log_level": 0}
    options |= {} if rate else {"transactional.id": track.workspace.workspace}
    producer, raw = Producer(track.connection.confluent_options() | options), track.raw
    if not rate:
        producer.init_transactions()
        producer.begin_transaction()
    start = time.perf_counter()
    for number, record in enumerate(records):
        if rate and number % 60 == 0:
            time.sleep(max(start + number / rate - time.perf_counter(), 0))
        producer.produce(raw, record, partition=number // 60 % rig.PARTITIONS)
    producer.flush() if rate else producer.commit_transaction()


def share_partitions(track: rig.Track, workers: dict[int, Child]) -> None:
    def shared() -> bool:
        held = [len(rig.metric(port, "moodwire_lag_records")) for port in workers]
        return held == [rig.PARTITIONS // len(workers)] * len(workers)

    first = next(iter(workers.values()))
    for port, worker in workers.items():
        rig.wait(worker, rig.until_healthy(port))
    first.wait_until(shared)


def totals(track: rig.Track) -> dict[str, object]:
    """Read with a plain client. Revisions follow the clock, and are left out."""
    found = {"summary": track.redis.hgetall(key(track.workspace, "summary"))}
    for span in SECONDS:
        for start in track.redis.zrange(key(track.workspace, f"starts:{span}"), 0, -1):
            window = f"{span}:{int(start)}"
            for series, cell in track.redis.hgetall(key(track.workspace, window)).items():
                found[f"{window} {series}"] = msgspec.json.decode(cell)[:-1]
    return found


def run_pass(track: rig.Track, load: rig.Load, count: int, rate: int | None) -> dict[str, Any]:
    [broker] = (p.pid for p in psutil.Process().children() if "kafka.Kafka" in p.cmdline())
    with ExitStack() as stack:
        workers = {
            port: stack.enter_context(track.start("worker", "--port", port))
            for port in free_ports(count)
        }
        first, cut = next(iter(workers.values())), len(load.records) // 3
        warm = len(rig.posts_in(load.records[:cut]))
        share_partitions(track, workers)
        send(track, load.records[:cut], None)
        rig.wait(first, track.until_scored(warm))
        pids = {
            "worker": [worker.process.pid for worker in workers.values()],
            "redis": [rig.redis_pid(track.redis)],
            "broker": [broker],
        }
        before = {part: sum(map(rig.cpu_seconds, each)) for part, each in pids.items()}
        received = track.redis.info("stats")["total_net_input_bytes"]
        send(track, load.records[cut:], rate)
        rig.wait(first, track.until_scored(load.posts))
        rig.wait(first, track.until_published())
        spent = {part: sum(map(rig.cpu_seconds, pids[part])) - before[part] for part in pids}
        received = track.redis.info("stats")["total_net_input_bytes"] - received
        posts = load.posts - warm
        found = {
            "cpu_microseconds": {p: round(s / posts * 1e6, 1) for p, s in spent.items()},
            "bytes_to_redis": round(received / posts),
            "records_by_worker": [int(*rig.metric(p, "moodwire_records")) for p in workers],
            "worker_mb": max(psutil.Process(p).memory_info().rss for p in pids["worker"]) // 10**6,
        }
        for worker in workers.values():
            worker.stop(grace=0)
    return found


def stored(track: rig.Track, load: rig.Load) -> dict[str, int]:
    """Bytes a post in Kafka, and bytes a total and an example in Redis."""
    workspace, redis = track.workspace, track.redis

    def on_disk(*topics: str) -> int:
        data = workspace.home / "kafka" / "data"
        logs = (log for topic in topics for log in data.glob(f"{topic}-*/*.log"))
        return round(sum(log.stat().st_size for log in logs) / load.posts)

    def in_memory(pattern: str) -> tuple[int, list[bytes]]:
        names = list(redis.scan_iter(key(workspace, pattern), count=100_000))
        return sum(redis.memory_usage(name, samples=0) for name in names), names

    (size, windows), (lists, _) = in_memory("minute:*"), in_memory("examples:*")
    posts, examples = in_memory("example:*")
    return {
        "record": round(sum(map(len, load.records)) / load.posts),
        "raw_topic": on_disk(track.raw),
        # The regions topic grows with time, not with posts.
        "output_topics": on_disk(*(workspace.topic(k) for k in OUTPUTS if k != "regions")),
        "total": round(size / sum(map(redis.hlen, windows))),
        "example": round((posts + lists) / len(examples)),
    }


def intake_microseconds(track: rig.Track, load: rig.Load) -> float:
    """What the trainer spends to keep level, for each post of the whole stream."""
    costs = []
    for name in ("warm-up", "timed"):
        corpus = Corpus(track.workspace.folder / name, TrainerSettings(), Selection(), 86400)
        start = time.process_time()
        intake.catch_up(track.connection, track.workspace, corpus)
        costs.append((time.process_time() - start) / load.posts * 1e6)
        corpus.close()
    return round(costs[-1], 1)


def measure(options: argparse.Namespace, home: Path) -> dict[str, Any]:
    load = rig.read_load(options.files, options.posts)
    if not all(post.time for post in rig.posts_in(load.records)):
        raise MoodwireError("Every post needs a time, or passes would fill different windows.")
    load = rig.Load([redated(raw, n) for n, raw in enumerate(load.records)], load.posts)
    plans = {"steady": (1, STEADY), **{f"{n}_workers": (n, None) for n in (1, 2, 3)}}
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in plans}
    failures, expected = [], None
    with rig.local_servers(home) as connection:
        # The broker's code is slow until Java has compiled it.
        scratch = rig.Track.fresh(connection, home)
        create_topics(connection, scratch.workspace)
        for _ in range(2):
            send(scratch, load.records, None)
        for name, plan in list(plans.items()) * options.passes:
            track = rig.Track.fresh(connection, home)
            runs[name].append(run_pass(track, load, *plan))
            if (counted := totals(track)) != (expected := expected or counted):
                failures.append(f"The totals of the pass {name} differ from the first one's.")
            if min(runs[name][-1]["records_by_worker"]) < len(load.records) / plan[0] / 2:
                failures.append(f"In the pass {name}, a worker did less than half its share.")
        sizes, trainer = stored(track, load), intake_microseconds(track, load)
    passes = {
        name: sorted(each, key=lambda run: run["cpu_microseconds"]["worker"])[len(each) // 2]
        for name, each in runs.items()
    }
    one, three = (passes[f"{n}_workers"]["cpu_microseconds"] for n in (1, 3))
    if (growth := round(three["worker"] / one["worker"], 2)) > ALLOWED_GROWTH:
        failures.append(f"A post costs three workers {growth} times what it costs one.")
    costs = sizing.Costs(cpu=one | {"trainer": trainer}, **sizes)
    print(sizing.tables(costs, passes), file=sys.stderr)
    return {
        "posts": load.posts,
        "totals_compared": len(counted),
        "passes": passes,
        "cost_of_three_over_one": growth,
        "bytes": sizes,
        "ceilings_per_second": sizing.ceilings(costs),
        "failures": failures,
    }


def main() -> None:
    parser = rig.parser_for(__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--posts", type=int, default=60_000, help="the most posts to take")
    parser.add_argument("--passes", type=int, default=5, help="of each kind, for their median")
    rig.run(parser, measure)


if __name__ == "__main__":
    main()
