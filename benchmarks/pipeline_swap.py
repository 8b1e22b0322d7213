"""How long a change of model holds up a worker that has a backlog.

    python -m benchmarks.pipeline_swap FILE --json

The count of scored posts is watched while the worker clears a backlog of the file's texts, first
undisturbed and then through several swaps. A stall is the time between two rises of the count, less
what those posts took at the undisturbed pace.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import msgspec
from confluent_kafka.admin import AdminClient

from benchmarks.rig import Track, local_servers, read_load, wait
from moodwire.cli.local.process import MOODWIRE, Child
from moodwire.cli.options import variables
from moodwire.models import load
from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Post
from moodwire.stream.topics import create_topics
from moodwire.stream.totals.layout import key
from moodwire.stream.workspace import Workspace

SWAPS = 3
CALM_SECONDS = 2

# A moment, and the posts scored by then.
Rise = tuple[float, int]


def short_records(path: Path) -> list[bytes]:
    """Only the texts, so that a long backlog takes little room."""
    read = PayloadReader().read
    items = (item for record in read_load([path], 50_000).records for item in read(record))
    return [msgspec.json.encode({"text": item.text}) for item in items if isinstance(item, Post)]


def watch(track: Track, child: Child, posts: int, until: str | None = None) -> list[Rise]:
    """The rises of the count for a calm while, or up to the second one after a line is logged."""
    rises: list[Rise] = []
    after, start = 0, time.perf_counter()
    with track.connection.redis_client() as redis:
        while after < 2 if until else len(rises) < 5 or rises[-1][0] - start < CALM_SECONDS:
            child.check()
            count = int(redis.hget(key(track.workspace, "summary"), "scored") or 0)
            if count >= posts:
                raise MoodwireError("The backlog ran out before the last swap: raise --posts.")
            if not rises or count > rises[-1][1]:
                rises.append((time.perf_counter(), count))
                after += bool(until and child.log and until in child.log.read_text())
            time.sleep(0.002)
    return rises


def longest_stall_ms(rises: list[Rise], pace: float) -> int:
    stalls = (t1 - t0 - (n1 - n0) * pace for (t0, n0), (t1, n1) in pairwise(rises))
    return max(round(max(stalls) * 1000), 0)


def measure(path: Path, posts: int, home: Path) -> dict[str, Any]:
    workspace, starter = Workspace(workspace="swap", home=home), load()
    store, versions = Store(workspace.store_url), [f"copy-{n}" for n in range(SWAPS)]
    for version in versions:
        store.add(Bundle(msgspec.structs.replace(starter.manifest, version=version), starter.parts))
    with local_servers(home) as connection:
        track = Track(connection, workspace, AdminClient(connection.confluent_options()), "lz4")
        create_topics(connection, workspace)
        track.feed(list(islice(cycle(short_records(path)), posts)))
        command = [*MOODWIRE, "worker", "--port", "0"]
        env = os.environ | variables(connection, workspace) | {"MOODWIRE_LOG": "info"}
        with Child("worker", command, home / "worker.log", env=env) as child:
            wait(child, track.until_scored(1))
            calm = watch(track, child, posts)[1:]
            pace = (calm[-1][0] - calm[0][0]) / (calm[-1][1] - calm[0][1])
            stalls = []
            for version in versions:
                store.use(version)
                stalls.append(longest_stall_ms(watch(track, child, posts, version), pace))
            wait(child, track.until_scored(posts))
    return {
        "posts_per_second": round(1 / pace),
        "longest_stall_undisturbed_ms": longest_stall_ms(calm, pace),
        "longest_stall_in_a_swap_ms": max(stalls),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--posts", type=int, default=800_000, help="the length of the backlog")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as home:
            found = measure(options.file, options.posts, Path(home))
    except MoodwireError as error:
        sys.exit(str(error))
    lines = (f"{name.replace('_', ' ')}: {value:,}" for name, value in found.items())
    print(json.dumps(found) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
