"""All that a drill runs on, and the waits between its faults."""

import os
import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import redis

from benchmarks.faults.audit import KEYS, Audit, Findings
from benchmarks.faults.cluster import Cluster, until
from benchmarks.faults.feed import Feed
from benchmarks.faults.posts import Posts
from benchmarks.faults.proxy import Proxy
from benchmarks.faults.workers import Workers
from moodwire.cli.local.servers import Redis

WORKERS = 3
# The regions topic trails Redis by a second or two.
TRAIL_SECONDS = 10


class Stage:
    def __init__(
        self,
        stack: ExitStack,
        home: Path,
        chance: random.Random,
        posts: Posts,
        *,
        brokers: int,
        rate: float,
        mutation: str,
    ) -> None:
        self.home, self.chance, self.posts = home, chance, posts
        # One append-only file, never rewritten, so that its last second can be cut off.
        server = Redis(home / "redis", arguments=["--auto-aof-rewrite-percentage", "0"])
        self.redis_server = stack.enter_context(server)
        self.redis = redis.Redis.from_url(server.address, decode_responses=True)
        self.proxy = stack.enter_context(Proxy(server.port))
        stack.callback(self.proxy.shutdown)
        self.cluster = Cluster(stack, home, brokers)
        server.wait()

        (home / "watches.toml").write_text('[Common]\nmatch = ["the", "de"]\n')
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("MOODWIRE_")} | {
            "MOODWIRE_HOME": str(home),
            "MOODWIRE_KAFKA": self.cluster.address,
            "MOODWIRE_REDIS": self.proxy.address,
            "MOODWIRE_WATCHES": str(home / "watches.toml"),
        }
        self.workers = Workers(home, mutation, self.env)
        stack.callback(self.workers.close)
        self.workers.start(WORKERS)
        until("the workers to start", lambda: self.workers.health() == {200}, 300)
        self.feed = Feed(self.cluster, posts, rate)
        stack.callback(self.feed.close)
        self.audit = Audit(self.cluster.options, self.redis)
        self.said = ""

    def wait(self, what: str, probe: Callable[[], object]) -> None:
        """Meanwhile, workers that end are started again."""
        until(what, lambda: (self.workers.health(), probe())[1])

    def listen(self) -> str:
        """All that the workers have logged since `said` was last emptied."""
        news = self.workers.news()
        self.audit.hear(self.feed.topic_id, news)
        self.said += news
        return self.said

    def recover(self) -> dict[int, int]:
        """Waits until no worker is unhealthy, and a fresh post on each partition is counted."""
        ends = self.feed.probe()

        def marks() -> dict[int, int]:
            stored: Any = self.redis.hgetall(f"{KEYS}marks:{self.feed.topic_id}")
            return {partition: int(stored.get(str(partition), 0)) for partition in ends}

        until("a recovery", lambda: 503 not in self.workers.health() and _reach(marks(), ends))
        return ends

    def rest(self) -> None:
        """Stops the feed, and waits until the workers have nothing left to do."""
        self.feed.flowing = False
        until("all workers to be well", lambda: self.workers.health() == {200})
        ends = self.recover()
        self.wait("the commits", lambda: _reach(self.cluster.committed(), ends))

    def settle(self) -> Findings:
        self.rest()
        deadline = time.monotonic() + TRAIL_SECONDS
        while True:
            time.sleep(1)
            last = time.monotonic() > deadline
            self.listen()
            findings = until("the audit", lambda: self.audit.check(self.feed.inputs))
            if not any(findings) or last:
                return findings


def _reach(offsets: dict[int, int], ends: dict[int, int]) -> bool:
    return all(offsets.get(partition, 0) >= end for partition, end in ends.items())
