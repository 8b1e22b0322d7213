"""From what a post costs to what a deployment needs, as the tables of docs/sizing.md."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from moodwire.stream.regions.gazetteer import gazetteer
from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.totals.layout import SECONDS

RATES = (6000, 1_000_000)
# The rest is for bursts, and for catching up after a stop.
BUSY = 0.7
REPLICAS = 3
LANGUAGES = 60


@dataclass(frozen=True, kw_only=True)
class Costs:
    """Microseconds of CPU for each part under a backlog, and then bytes."""

    cpu: dict[str, float]
    record: int
    raw_topic: int
    output_topics: int
    total: int
    example: int


def ceilings(costs: Costs) -> dict[str, int]:
    """Posts a second for the parts that a workspace has only one core of, lowest first."""
    parts = sorted(("redis", "trainer"), key=costs.cpu.__getitem__, reverse=True)
    return {part: int(round(1e6 / max(costs.cpu[part], 0.1), -3)) for part in parts}


def needs(costs: Costs, rate: int) -> dict[str, str]:
    cores = {part: cost * rate / 1e6 for part, cost in costs.cpu.items()}
    workspaces = math.ceil(max(cores["redis"], cores["trainer"]) / BUSY)
    workers = math.ceil(cores["worker"] / BUSY / workspaces) * workspaces
    written = (costs.raw_topic + costs.output_topics) * rate
    kept = written * Retention().text_hours * SECONDS["hour"] * REPLICAS
    return {
        "Workspaces, each with a Redis and a trainer": f"{workspaces}",
        "Workers in all, a core each": f"{workers}",
        "Broker cores, before replication": f"{math.ceil(cores['broker'] / BUSY)}",
        "Written to Kafka, before replication": f"{written / 1e6:,.0f} MB/s",
        f"Kafka's disks, for a day's text in {REPLICAS} copies": f"{kept / 1e12:,.1f} TB",
    }


def redis_megabytes(costs: Costs, watches: int) -> int:
    """If every series has posts in every window, and every list of examples is full."""
    settings, regions = TotalsSettings(), gazetteer().codes
    countries = sum("-" not in code for code in regions)
    series = 1 + len(regions) + LANGUAGES + watches * (1 + countries)
    windows = sum(getattr(settings, f"{s}_days") * SECONDS["day"] / SECONDS[s] for s in SECONDS)
    examples = (1 + len(regions) + watches) * settings.examples
    return round((series * windows * costs.total + examples * costs.example) / 1e6)


def tables(costs: Costs, passes: Mapping[str, Any]) -> str:
    titles = {"1_workers": "A backlog, one worker", "2_workers": "Two", "3_workers": "Three"}
    titles["steady"] = f"A steady {RATES[0]:,} a second, one worker"
    to_redis = passes["1_workers"]["bytes_to_redis"]
    sized = [needs(costs, rate) for rate in RATES]
    return "\n\n".join(
        [
            _table(
                ["µs of CPU a post", "Workers", "Redis", "Broker"],
                ([titles[name], *passes[name]["cpu_microseconds"].values()] for name in titles),
            ),
            _table(
                ["Bytes of", "Each"],
                [
                    ["a post as it is sent", costs.record],
                    ["a post on the raw topic, compressed by lz4", costs.raw_topic],
                    ["its records on the other topics", costs.output_topics],
                    ["its share of what a worker sends to Redis", to_redis],
                    ["a total in Redis", costs.total],
                    ["an example post in Redis", costs.example],
                ],
            ),
            _table(
                ["One core of", "Is full at, in posts a second"],
                ([part.capitalize(), rate] for part, rate in ceilings(costs).items()),
            ),
            _table(
                ["Posts a second", *(f"{rate:,}" for rate in RATES)],
                ([name, *(each[name] for each in sized)] for name in sized[0]),
            ),
            _table(
                ["Watches", "Redis at most, in MB"],
                ([watches, redis_megabytes(costs, watches)] for watches in (0, 10, 100)),
            ),
        ]
    )


def _table(names: list[str], rows: Iterable[list[Any]]) -> str:
    cells = ([cell if isinstance(cell, str) else f"{cell:,}" for cell in row] for row in rows)
    heading, *lines = (f"| {' | '.join(row)} |" for row in (names, *cells))
    return "\n".join([heading, "|---|" + "--:|" * (len(names) - 1), *lines])
