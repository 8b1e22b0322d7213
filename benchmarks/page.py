"""How long the live page and /metrics take on the fullest totals, and what they cost the stream.

    python -m benchmarks.page FILE --json

Every window that can be on show holds every region, 60 languages, and every watch in every country,
which no real minute does. The rest of the default retention is there too, with the world's total
alone. `first` is a request that finds nothing remembered. The baseline fetches the same windows
whole with a plain client and sums them, and the status is 1 if the answers differ.

At the last size the worker then clears a backlog, in turns alone and with a page open and
Prometheus scraping, each at its usual pace.
"""

import argparse
import asyncio
import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import msgspec
from redis import Redis

from benchmarks import rig
from moodwire.cli.local.process import free_ports
from moodwire.stream.page.view import WINDOWS
from moodwire.stream.records import Region, Scored
from moodwire.stream.regions.gazetteer import gazetteer
from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.totals.examples import Sampler
from moodwire.stream.totals.layout import SECONDS, Span, key
from moodwire.stream.totals.ledger import Entry, Ledger
from moodwire.stream.totals.tally import tally

REQUESTS = {
    "metrics": "/metrics",
    "page_minutes": "/page/view?span=minute",
    "page_hours_in_a_country": "/page/view?span=hour&region=US",
    "page_days_of_a_watch": "/page/view?span=day&watch=W1",
}
# The clock moves on while the benchmark runs.
MINUTES_AHEAD = 5
PAGE_SECONDS, SCRAPE_SECONDS = 4, 15
LANGUAGES = ["".join(pair) for pair in islice(product("abcdefgh", repeat=2), 60)]


def invent(texts: Sequence[str], watches: int, start: int) -> list[Scored]:
    chance, names = random.Random(0), tuple(f"W{n}" for n in range(watches))
    codes = gazetteer().codes[1:]
    regions = [None, *(Region(code[:2], code if "-" in code else None, "place") for code in codes)]
    return [
        Scored(
            **dict.fromkeys(["grade", "probs", "auto_label"]),
            id=str(n),
            time=datetime.fromtimestamp(start, UTC),
            lang=LANGUAGES[n % len(LANGUAGES)],
            text=texts[n % len(texts)],
            repost=n % 3 == 0,
            label=chance.choice(["negative", "neutral", "positive"]),
            score=round(chance.uniform(-1, 1), 4),
            region=region,
            watches=names,
            model="none",
        )
        for n, region in enumerate(regions * 20)
    ]


async def count(track: rig.Track, posts: list[Scored], now: int) -> None:
    """One full minute, and examples for the hour up to it."""
    async with track.connection.async_redis_client() as redis:
        ledger = Ledger(redis, track.workspace, "bench", TotalsSettings(), Retention())
        await ledger.add(Entry(moves=[], minutes=tally(posts)))
        american = Region("US", None, "place")
        for age in range(60):
            change = {"time": datetime.fromtimestamp(now - age * 60, UTC), "region": american}
            few = [
                msgspec.structs.replace(post, **change, watches=("W1",))
                for post in posts[age * 30 : age * 30 + 30]
            ]
            examples = Sampler().choose(few, list(map(msgspec.json.encode, few)))
            await ledger.add(Entry(moves=[], minutes=[], examples=examples))


def fill(track: rig.Track, redis: Any, texts: Sequence[str], watches: int) -> int:
    """Returns the series in a window."""
    now, name = int(time.time()) // 60 * 60, partial(key, track.workspace)
    asyncio.run(count(track, invent(texts, watches, now), now))
    redis.delete(name("dirty"))
    full = name(f"minute:{now}")
    world = redis.hget(full, "||")
    for span, step in SECONDS.items():
        kept = round(getattr(TotalsSettings(), f"{span}_days") * SECONDS["day"] / step)
        ages = range(-MINUTES_AHEAD if span == "minute" else 0, kept)
        starts = {age: now // step * step - age * step for age in ages}
        for age, start in starts.items():
            if age > WINDOWS[span]:
                redis.hset(name(f"{span}:{start}"), "||", world)
            elif age:
                redis.copy(full, name(f"{span}:{start}"))
        redis.zadd(name(f"starts:{span}"), {start: start for start in starts.values()})
    return int(redis.hlen(full))


def plain_sums(track: rig.Track, redis: Any, span: Span, starts: range) -> Counter[bytes]:
    """Original posts by series."""
    sums: Counter[bytes] = Counter()
    for start in starts:
        for series, cell in redis.hgetall(key(track.workspace, f"{span}:{start}")).items():
            sums[series] += sum(json.loads(cell)[:4])
    return sums


def timed(work: Callable[[], object]) -> int:
    start = time.perf_counter()
    work()
    return round((time.perf_counter() - start) * 1000)


def at_rest(port: int, path: str, worker: int, redis: Redis) -> dict[str, float]:
    ask, server = partial(rig.fetch, port, path), rig.redis_pid(redis)
    first = timed(ask)
    before = rig.cpu_seconds(worker), rig.cpu_seconds(server)
    return {
        "first_ms": first,
        "again_ms": statistics.median(timed(ask) for _ in range(5)),
        "worker_cpu_ms": round((rig.cpu_seconds(worker) - before[0]) * 200),
        "redis_cpu_ms": round((rig.cpu_seconds(server) - before[1]) * 200),
        "kb": len(ask()) // 1000,
    }


def after_a_change(track: rig.Track, port: int) -> float:
    """/metrics with one whole minute to read anew, as for the first scrape of each minute."""
    times = []
    for _ in range(3):
        window = key(track.workspace, f"minute:{int(time.time()) // 60 * 60 - 60}")
        *counts, revision = json.loads(track.redis.hget(window, "||"))
        track.redis.hset(window, "||", msgspec.json.encode([*counts, revision + 1]))
        times.append(timed(partial(rig.fetch, port, "/metrics")))
    return statistics.median(times)


def under_load(track: rig.Track, port: int, texts: Sequence[str], seconds: int) -> dict[str, Any]:
    records = [msgspec.json.encode({"text": text}) for text in texts]
    endless, sent = cycle(records), 0
    done: Counter[bool] = Counter()
    spent = {False: 0.0, True: 0.0}
    waits: dict[str, list[int]] = {"page_minutes": [], "metrics": []}
    # Turns of one second, so that both sides see the same machine.
    for tick, watched in product(range(seconds), (False, True)):
        track.feed(list(islice(endless, more := track.read() + 150_000 - sent)))
        sent += more
        start, before = track.next_batch()
        for name, every in zip(waits, (PAGE_SECONDS, SCRAPE_SECONDS), strict=True):
            if watched and tick % every == 0:
                waits[name].append(timed(partial(rig.fetch, port, REQUESTS[name])))
        time.sleep(max(start + 1 - time.perf_counter(), 0))
        end, after = track.next_batch()
        done[watched] += after - before
        spent[watched] += end - start
    alone, watched_rate = (done[side] / spent[side] for side in (False, True))
    return {
        "posts_per_second_alone": round(alone),
        "share": round(watched_rate / alone, 3),
        "slowest_ms": {name: max(times) for name, times in waits.items()},
    }


def measure(options: argparse.Namespace, home: Path) -> dict[str, Any]:
    texts = [post.text for post in rig.posts_in(rig.read_load([options.file], 20_000).records)]
    found: dict[str, Any] = {}
    failures = []
    with rig.local_servers(home) as connection, connection.redis_client() as redis:
        redis.config_set("appendonly", "no")
        for watches in options.watches:
            track, [port] = rig.Track.fresh(connection, home), free_ports(1)
            redis.flushall()
            with track.worker(port) as worker:
                size: dict[str, Any] = {"series": fill(track, redis, texts, watches)}
                found[f"{watches}_watches"] = size
                for name, path in REQUESTS.items():
                    size[name] = at_rest(port, path, worker.process.pid, redis)
                size["new_minute_ms"] = after_a_change(track, port)
                shown, start = json.loads(rig.fetch(port, "/page/view")), time.perf_counter()
                sums = plain_sums(track, redis, "minute", range(shown["since"], shown["until"], 60))
                size["baseline_ms"] = round((time.perf_counter() - start) * 1000)
                posts = {f"{name}||": mood["posts"] for name, mood in shown["regions"].items()}
                posts |= {f"||{name}": mood["posts"] for name, mood in shown["watches"].items()}
                if len(posts) != len(gazetteer().codes) + watches or any(
                    sums[series.encode()] != count for series, count in posts.items()
                ):
                    failures.append(f"With {watches} watches, the page differs from a recount.")
                if watches == options.watches[-1] and options.seconds:
                    found["under_load"] = under_load(track, port, texts, options.seconds)
                worker.stop(grace=0)
    return found | {"failures": failures}


def main() -> None:
    parser = rig.parser_for(__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="posts, for their texts")
    parser.add_argument("--watches", type=int, nargs="+", default=[10, 100], metavar="N")
    parser.add_argument("--seconds", type=int, default=15, help="of backlog, for each side")
    rig.run(parser, measure)


if __name__ == "__main__":
    main()
