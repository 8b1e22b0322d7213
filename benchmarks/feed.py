"""How many workers one `moodwire feed` keeps busy, from JSON Lines and from CSV.

    python -m benchmarks.feed FILE... --json

Each file's posts are repeated to make JSON Lines of two sizes, and the first file's also make CSV.
Rates leave out the start, which is timed on one record. A real worker then reads what was fed, and
`workers_kept_busy` is the feed's posts a second over that worker's posts per CPU-second. The feed's
threads share this machine with the broker, so `workers_given_free_cores` is the same for its
busiest thread alone. The baseline is a bare loop from lines to the same Kafka client, which can
neither resume nor read CSV.
"""

import argparse
import csv
import resource
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from confluent_kafka import Producer

from benchmarks import rig
from moodwire.cli.local.process import free_ports
from moodwire.stream.posts import Post
from moodwire.stream.topics import create_topics

# Rows go faster than whole tweets, so it takes more of them to time.
ROWS_A_TWEET = 3
WORKER_POSTS = 60_000


def write_lines(path: Path, records: Sequence[bytes], count: int) -> None:
    with path.open("wb") as file:
        file.writelines(record + b"\n" for record in islice(cycle(records), count))


def write_rows(path: Path, posts: Sequence[Post], count: int) -> None:
    rows = [(post.id, post.time, post.lang, post.author, post.profile, post.text) for post in posts]
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "created_at", "lang", "author", "location", "text"])
        table.writerows(islice(cycle(rows), count))


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    busiest_thread_seconds: float
    peak_mb: int


def feed(track: rig.Track, path: Path) -> Run:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    start, peak, threads = time.perf_counter(), 0, dict[int, float]()
    with track.start("feed", path, "--again") as child:
        process = psutil.Process(child.process.pid)
        while child.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
                threads |= {number: user + system for number, user, system in process.threads()}
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if child.process.returncode:
            raise rig.failure_of(child)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    del threads[process.pid]  # The first thread only starts the others.
    return Run(seconds, cpu, max(threads.values()), peak // 10**6)


def bare_loop(track: rig.Track, path: Path) -> dict[str, int]:
    options = {"compression.type": "lz4", "enable.idempotence": True, "linger.ms": 10}
    producer = Producer(track.connection.confluent_options() | options)
    topic, count = track.workspace.topic("raw"), 0
    start, cpu = time.perf_counter(), time.process_time()
    with path.open("rb", buffering=1 << 20) as file:
        for count, line in enumerate(file, 1):
            producer.produce(topic, line)
            if count % 20_000 == 0:
                producer.flush()
    producer.flush()
    return rates(count, time.perf_counter() - start, time.process_time() - cpu)


def rates(posts: int, seconds: float, cpu: float) -> dict[str, int]:
    return {
        "posts_per_second": round(posts / max(seconds, 0.01)),
        "posts_per_cpu_second": round(posts / max(cpu, 0.01)),
    }


def worker_rate(track: rig.Track, posts: int) -> int:
    with track.worker(*free_ports(1)) as worker:
        _, first = track.next_batch()
        cpu, last = rig.cpu_seconds(worker.process.pid), first
        while last < min(first + WORKER_POSTS, posts):
            _, last = track.next_batch()
        cpu = rig.cpu_seconds(worker.process.pid) - cpu
        worker.stop(grace=0)
    return round((last - first) / cpu)


def measure(options: argparse.Namespace, home: Path) -> dict[str, Any]:
    found = {}
    cases = [(file, "jsonl") for file in options.files] + [(options.files[0], "csv")]
    with rig.local_servers(home) as connection:
        for file, form in cases:
            track, path = rig.Track.fresh(connection, home), home / f"posts.{form}"
            create_topics(connection, track.workspace)
            small = options.posts * (ROWS_A_TWEET if form == "csv" else 1)
            sizes, runs = (1, 1, small, 10 * small), {}
            records = rig.read_load([file], options.posts).records
            for size in sizes:  # The first run is a warm-up.
                if form == "csv":
                    write_rows(path, rig.posts_in(records), size)
                else:
                    write_lines(path, records, size)
                runs[size] = feed(track, path)
            start, worker = runs.pop(1), worker_rate(track, sum(sizes))
            case: dict[str, Any] = {
                f"{size}_posts": {"peak_mb": run.peak_mb}
                | rates(size, run.seconds - start.seconds, run.cpu_seconds - start.cpu_seconds)
                for size, run in runs.items()
            }
            large, work = runs[sizes[-1]], sizes[-1] / worker
            case |= {
                "start_seconds": round(start.seconds, 2),
                "time_growth": round(large.seconds / runs[small].seconds, 2),
                "memory_growth": round(large.peak_mb / runs[small].peak_mb, 2),
                "bytes_a_post": path.stat().st_size // sizes[-1],
                "worker_posts_per_cpu_second": worker,
                "workers_kept_busy": round(work / (large.seconds - start.seconds), 1),
                "workers_given_free_cores": round(work / large.busiest_thread_seconds, 1),
            }
            if form == "jsonl":
                case["baseline"] = bare_loop(track, path)
            found[f"{file.name} as {form}"] = case
    return found


def main() -> None:
    parser = rig.parser_for(__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--posts", type=int, default=15_000, help="the smaller size")
    rig.run(parser, measure)


if __name__ == "__main__":
    main()
