"""The worker beside three VADER pipelines, on the same real Kafka, Redis and posts.

    python -m benchmarks.pipeline FILE... --json

Each pass starts a fresh process, so no cache carries anything from one pass to the next. The
process joins its group and scores a few invented posts. It is then paused while the file's posts
are written to its topic, and measured from its waking until every post is on the scored topic and
in the totals. Passes of the contestants take turns, and each figure is the median pass. The worker
also takes the first tenth of the posts once, which beside its last whole pass shows how its time
and memory grow.
"""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
import psutil

from benchmarks.rig import Load, Track, local_servers, read_load, wait
from moodwire.cli.local.process import MOODWIRE, Child
from moodwire.models.errors import MoodwireError
from moodwire.stream.topics import create_topics

ROOT = Path(__file__).parents[1]
PEERS = ("quix_vader", "bytewax_vader", "faust_vader")
WORKER, PER_EVENT = "moodwire", "faust_vader"
WARM_UP = [
    b'{"text": "warm-up number %d goes well :)", "user": {"location": "Nowhere"}}' % number
    for number in range(60)
]


@dataclass(frozen=True)
class Pass:
    cpu_seconds: float
    seconds: float
    peak_bytes: int


def install_peers() -> Path:
    """In a folder of their own, since they pin other versions of libraries than the worker."""
    wanted = ROOT / "benchmarks" / "peers" / "requirements.txt"
    digest = hashlib.sha256(wanted.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = platformdirs.user_cache_path("moodwire") / f"peers-{digest}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([*pip, "-U", "-t", partial, "-r", wanted], check=True, stdout=sys.stderr)
        partial.rename(folder)
    return folder


def run_pass(name: str, track: Track, load: Load, peers: Path, watches: Path | None) -> Pass:
    home = track.workspace.home
    create_topics(track.connection, track.workspace)
    env = track.env()
    if name == WORKER:
        command = [
            *MOODWIRE,
            "worker",
            "--port",
            "0",
            *(["--watches", str(watches.resolve())] if watches else []),
        ]
    else:
        command = [sys.executable, "-m", f"benchmarks.peers.{name}"]
        env["PYTHONPATH"] = os.pathsep.join([str(peers), str(ROOT)])
    track.feed(WARM_UP)
    with Child(name, command, home / f"{name}.log", env=env, cwd=home) as child:
        process = psutil.Process(child.process.pid)
        peak = wait(child, track.until_scored(len(WARM_UP)))
        process.suspend()
        track.feed(load.records)
        cpu, start = sum(process.cpu_times()[:2]), time.perf_counter()
        process.resume()
        peak = max(peak, wait(child, track.until_scored(len(WARM_UP) + load.posts)))
        seconds = time.perf_counter() - start
        # The worker's regions topic trails by up to a second, and its cost counts too.
        wait(child, track.until_published())
        cpu = sum(process.cpu_times()[:2]) - cpu
        child.stop(grace=0)
    return Pass(cpu, seconds, peak)


def report(load: Load, passes: dict[str, list[Pass]]) -> dict[str, Any]:
    results: dict[str, dict[str, Any]] = {}
    for name, runs in passes.items():
        rates = [round(load.posts / run.cpu_seconds) for run in runs]
        results[name] = {
            "posts_per_cpu_second": round(statistics.median(rates)),
            "posts_per_second": round(load.posts / statistics.median(run.seconds for run in runs)),
            "peak_memory_mb": round(max(run.peak_bytes for run in runs) / 1e6),
            "passes": rates,
        }
    speed = {name: result["posts_per_cpu_second"] for name, result in results.items()}
    fastest = max(PEERS, key=speed.__getitem__)
    return {
        "posts": load.posts,
        "results": results,
        "fastest_peer": fastest,
        "ratio_to_fastest_peer": round(speed[WORKER] / speed[fastest], 2),
        "ratio_to_per_event_faust": round(speed[WORKER] / speed[PER_EVENT], 2),
    }


def measure(options: argparse.Namespace) -> dict[str, Any]:
    load, peers = read_load(options.files, options.posts), install_peers()
    tenth = read_load(options.files, load.posts // 10)
    passes: dict[str, list[Pass]] = {name: [] for name in (WORKER, *PEERS)}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        with local_servers(home) as connection:

            def run(name: str, posts: Load) -> Pass:
                track = Track.fresh(connection, home, options.compression)
                done = run_pass(name, track, posts, peers, options.watches)
                cost = done.cpu_seconds / posts.posts * 1e6
                print(f"{name}: {cost:.1f} µs of CPU a post, of {posts.posts:,}", file=sys.stderr)
                return done

            for turn in range(options.passes):
                # One pass of the slowest is as long as all the others together.
                for name in (name for name in passes if name != PER_EVENT or turn == 0):
                    passes[name].append(run(name, load))
            small, large = run(WORKER, tenth), passes[WORKER][-1]
    return report(load, passes) | {
        "time_growth": round(large.seconds / small.seconds, 2),
        "memory_growth": round(large.peak_bytes / small.peak_bytes, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--passes", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--posts", type=int, default=50_000, help="the most posts to take")
    parser.add_argument("--watches", type=Path, help="a file of watches, for the worker alone")
    codecs = ("none", "gzip", "snappy", "lz4", "zstd")
    parser.add_argument("--compression", default="lz4", choices=codecs, help="of the raw topic")
    options = parser.parse_args()
    try:
        found = measure(options)
    except MoodwireError as error:
        sys.exit(str(error))
    if options.json:
        print(json.dumps(found))
        return
    print(f"{'':14}{'posts/CPU-s':>12}{'posts/s':>10}{'peak MB':>9}")
    for name, result in found["results"].items():
        print("{:14}{:12,}{:10,}{:9,}".format(name, *result.values()))
    print(
        f"{found['ratio_to_fastest_peer']} times {found['fastest_peer']}, and "
        f"{found['ratio_to_per_event_faust']} times per-event Faust, on {found['posts']:,} posts"
    )


if __name__ == "__main__":
    main()
