"""A worker at full speed for half an hour, beside a trainer: does anything grow?

    python -m benchmarks.soak FILE... --json

The files' texts are sent over and over, each time with a new id, author, word and location. Some
match watches, whose terms change, and some are deleted. The worker always has a backlog. The
trainer refits on a timer, and after each refit the model is swapped, whatever the gate said.
Retention is a tenth of the run, and the posts' clock runs fast, so that windows come and go.

The first third of the run is warm-up. The status is 1 if the last third needs more memory than the
middle one, or if the run was too tame to tell.
"""

import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import psutil
from confluent_kafka import Producer
from redis import Redis

from benchmarks import rig
from moodwire.cli.local.process import Child, free_ports
from moodwire.models.bundle import Bundle
from moodwire.models.store import Store
from moodwire.stream.regions.gazetteer import gazetteer
from moodwire.stream.totals.layout import key

BACKLOG = 100_000
CHUNK = 10_000
WATCHES = 100
# The posts' clock passes a midnight halfway, and runs this many times faster than the wall's.
MIDNIGHT, PACE = 1_700_006_400, 10
# A peak lasts a moment, so samples catch more or less of it.
ALLOWED_SHARE, ALLOWED_MB = {"floor": 0.03, "peak": 0.1}, 8
FEWEST_SWAPS = FEWEST_REFITS = 3
PERMANENT_KEYS = (b"marks:", b"summary", b"series", b"secret", b"whole-from", b"dirty")
# Kafka expires whole segments, and the product's roll hourly.
SMALL_DISK = {
    "log.segment.bytes": str(16 << 20),
    "log.retention.bytes": str(64 << 20),
    "log.retention.check.interval.ms": "5000",
    "log.initial.task.delay.ms": "5000",
}
_RECORD = b'{"id":"%d","time":%d,"lang":"%s","author":"%s","location":"%s, %s","text":"%s %s%s"}'
_DELETION = b'{"delete":{"status":{"id_str":"%d"}}}'


def _inside_quotes(text: str) -> bytes:
    return msgspec.json.encode(text)[1:-1]


class Inventor:
    """Makes records in which all that a cache could hold is new."""

    def __init__(self, files: Sequence[Path]) -> None:
        posts, chance = rig.posts_in(rig.read_load(files, 100_000).records), random.Random(0)
        self._posts = cycle([((p.lang or "").encode(), _inside_quotes(p.text)) for p in posts])
        # A few places have most of the posts, as in a real stream, and every one has some.
        places = [_inside_quotes(title) for title in gazetteer().titles.values()]
        chance.shuffle(places)
        weights = [rank**-1.5 for rank in range(1, len(places) + 1)]
        self._places = cycle(chance.choices(places, weights, k=999_983))
        pairs = [b" brand%d brand%d" % (a, b) for a in range(WATCHES) for b in range(a)]
        self._brands = cycle(chance.choice(pairs) if n % 50 == 0 else b"" for n in range(499_979))
        self._numbers, self._letters = count(1), np.random.default_rng(0)

    def records(self, when: int) -> Iterator[bytes]:
        words = self._letters.integers(97, 123, (CHUNK, 9), np.uint8).view("S9").ravel().tolist()
        parts = zip(words, self._numbers, self._posts, self._places, self._brands, strict=False)
        for word, number, (lang, text), place, brands in parts:
            if number % 100:
                yield _RECORD % (number, when, lang, word, word, place, text, word, brands)
            else:
                yield _DELETION % (number - 7)


def write_watches(path: Path, edition: int) -> None:
    tables = (f'[W{n}]\nmatch = ["brand{n}", "model{edition}x{n}"]\n' for n in range(WATCHES))
    path.with_suffix(".new").write_text("".join(tables))
    path.with_suffix(".new").rename(path)


def swap(store: Store, edition: int) -> None:
    serving = store.load_serving()
    manifest = msgspec.structs.replace(serving.manifest, version=f"copy-{edition}")
    store.publish(Bundle(manifest, serving.parts))


def megabytes(child: Child) -> float:
    """Without mapped files, where that can be told: the system drops those, which hides a leak."""
    memory = psutil.Process(child.process.pid).memory_info()
    return float(memory.rss - getattr(memory, "shared", 0)) / 1e6


def thirds(samples: Sequence[float]) -> dict[str, list[int]]:
    """Swaps and refits make spikes, so a leak may show in the floor and not in the peak."""
    parts = np.array_split(np.array(samples), 3)
    return {
        "floor": [round(np.percentile(part, 10)) for part in parts],
        "peak": [round(part.max()) for part in parts],
    }


def growth(name: str, samples: Sequence[float]) -> list[str]:
    return [
        f"The {level} of {name} grew from {middle} to {last} MB."
        for level, (_, middle, last) in thirds(samples).items()
        if last - middle > max(ALLOWED_SHARE[level] * middle, ALLOWED_MB)
    ]


def everlasting(redis: Redis, prefix: str) -> list[str]:
    names = list(redis.scan_iter(count=10_000))
    with redis.pipeline(transaction=False) as each:
        for name in names:
            each.ttl(name)
        kept = [name for name, ttl in zip(names, each.execute(), strict=True) if ttl == -1]
    strays = (name for name in kept if not name[len(prefix) :].startswith(PERMANENT_KEYS))
    return [f"The key {name!r} never expires." for name in islice(strays, 3)]


def soak(
    track: rig.Track, worker: Child, trainer: Child, port: int, options: argparse.Namespace
) -> dict[str, Any]:
    workspace, seconds = track.workspace, options.minutes * 60
    inventor, store = Inventor(options.files), Store(workspace.store_url)
    producer = Producer(track.connection.confluent_options() | {"compression.type": "lz4"})
    memory: dict[str, list[float]] = {"worker": [], "trainer": [], "redis": []}
    refits: Counter[str] = Counter()
    raw, sent, least, refit = workspace.topic("raw"), 0, BACKLOG, None
    start, cpu = time.monotonic(), rig.cpu_seconds(worker.process.pid)
    for tick in range(round(seconds)):
        time.sleep(max(start + tick - time.monotonic(), 0))
        worker.check()
        trainer.check()
        read = track.read()
        least = min(least, sent - read) if tick else least
        while sent - read < BACKLOG:
            partition = sent // CHUNK % rig.PARTITIONS
            for record in inventor.records(MIDNIGHT + round((tick - seconds / 2) * PACE)):
                producer.produce(raw, record, partition=partition)
            producer.flush()
            sent += CHUNK
        memory["worker"].append(megabytes(worker))
        memory["trainer"].append(megabytes(trainer))
        memory["redis"].append(track.redis.info("memory")["used_memory"] / 1e6)
        if (latest := store.last_refit()) and latest != refit:
            refit = latest
            if refit["outcome"] == "failed":
                raise rig.failure_of(trainer)
            refits[refit["outcome"] if refit["figures"] else "not_fitted"] += 1
            swap(store, tick)
            write_watches(workspace.home / "watches.toml", tick)
        if tick % 15 == 0:
            swaps = int(*rig.metric(port, "moodwire_model_swaps"))
            now = ", ".join(f"{name} {samples[-1]:.0f} MB" for name, samples in memory.items())
            print(f"{tick} s: {read:,} records, {swaps} swaps, {now}", file=sys.stderr)
    failures = [fault for name, samples in memory.items() for fault in growth(name, samples)]
    failures += everlasting(track.redis, key(workspace, ""))
    if not least:
        failures.append("The worker ran out of backlog.")
    if (swaps := int(*rig.metric(port, "moodwire_model_swaps"))) < FEWEST_SWAPS:
        failures.append(f"The model was swapped only {swaps} times.")
    if (fitted := refits.total() - refits["not_fitted"]) < FEWEST_REFITS:
        failures.append(f"The trainer fitted only {fitted} models.")
    files = (path for path in (workspace.home / "kafka").rglob("*.log"))
    return {
        "records": read,
        "records_per_second": round(read / (time.monotonic() - start)),
        "records_per_cpu_second": round(read / (rig.cpu_seconds(worker.process.pid) - cpu)),
        "least_backlog": least,
        "swaps": swaps,
        "refits": dict(refits),
        "mb_in_each_third": {name: thirds(samples) for name, samples in memory.items()},
        "kafka_disk_mb": round(sum(path.stat().st_size for path in files) / 1e6),
        "failures": failures,
    }


def measure(options: argparse.Namespace, home: Path) -> dict[str, Any]:
    hours = (options.keep_minutes or options.minutes / 10) / 60
    [port], watches = free_ports(1), home / "watches.toml"
    write_watches(watches, 0)
    text = ["--text-hours", hours]
    totals = [part for span in ("minute", "hour", "day") for part in (f"--{span}-days", hours / 24)]
    serving = ["--watches", watches, "--examples", 20]
    refitting = ["--refit-minutes", options.minutes / 20, "--corpus-size", options.corpus_size]
    with rig.local_servers(home, SMALL_DISK) as connection:
        track = rig.Track.fresh(connection, home)
        with track.worker(port, *text, *totals, *serving) as worker:
            # At its usual low priority, the trainer would hardly run on a busy machine.
            equal = ["--trainer-nice", 0, "--trainer-port", 0]
            with track.start("trainer", *text, *refitting, *equal) as trainer:
                return soak(track, worker, trainer, port, options)


def main() -> None:
    parser = rig.parser_for(__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--keep-minutes", type=float, help="the retention of text and totals")
    parser.add_argument("--corpus-size", type=int, default=10_000, help="the trainer's")
    rig.run(parser, measure)


if __name__ == "__main__":
    main()
