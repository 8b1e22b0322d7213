"""The operations metrics of one worker process. Sum them over workers. All count once a batch."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import msgspec
import numpy as np
from prometheus_client import CollectorRegistry, Counter, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily

from moodwire.models.bundle import Drift
from moodwire.models.manifest import Manifest
from moodwire.stream.batch import Stretch
from moodwire.stream.records import Dead
from moodwire.stream.totals.layout import Summary
from moodwire.stream.totals.ledger import Move

LATENCY_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)

_DRIFT = {
    "words": "Words in a sample of the posts.",
    "unknown_words": "Of those, the words that the model does not know.",
    "auto_labelled": "Posts of that sample with an auto-label.",
    "agreed": "Of those, the posts where the model agrees when carriers are hidden from it.",
}


class Metrics:
    def __init__(self, workspace: str, causes: Iterable[str]) -> None:
        self.registry = CollectorRegistry()
        self.lag: Callable[[], dict[int, int]] = dict
        self._workspace = workspace
        self._manifest: Manifest | None = None
        self._latencies = np.zeros(len(LATENCY_SECONDS) + 1, np.int64)
        self._latency_sum = 0.0

        self._records = self._counter("records", "Raw records counted.")
        self._outcomes = self._counters(
            "outcomes", "What those records held.", "outcome", Summary.__struct_fields__[1:]
        )
        self._dead = self._counters("dead_letters", "Dead letters.", "cause", causes)
        self._drift = {name: self._counter(f"drift_{name}", text) for name, text in _DRIFT.items()}
        self.swaps = self._counter("model_swaps", "Changes of model.")
        self.load_failures = self._counter(
            "model_load_failures", "Models that could not be loaded."
        )
        self.rebuilds = self._counter("rebuilds", "Rebuilds after Redis lost data.")
        self.expired = self._counter("expired_records", "Raw records that expired unread.")
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, moves: Sequence[Move], dead: Sequence[Dead], done: Sequence[Stretch]) -> None:
        read, *outcomes = msgspec.structs.astuple(sum((move.summary for move in moves), Summary()))
        self._records.inc(read)
        for counter, count in zip(self._outcomes.values(), outcomes, strict=True):
            counter.inc(count)
        for letter in dead:
            self._dead[letter.cause].inc()
        arrivals = np.array(
            [record.timestamp or -1 for stretch in done for record in stretch.records]
        )
        waits = np.maximum(time.time() - arrivals[arrivals >= 0] / 1000, 0)
        buckets = np.searchsorted(LATENCY_SECONDS, waits)
        self._latencies += np.bincount(buckets, minlength=len(self._latencies))
        self._latency_sum += float(waits.sum())

    def drift(self, drift: Drift) -> None:
        for name, counter in self._drift.items():
            counter.inc(getattr(drift, name))

    def serve(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def collect(self) -> Iterator[Metric]:
        """The metrics that are worked out when they are asked for."""
        latency = HistogramMetricFamily(
            "moodwire_latency_seconds",
            "From a raw record's timestamp until it is produced and counted.",
            labels=["workspace"],
        )
        bounds = [*map(str, map(float, LATENCY_SECONDS)), "+Inf"]
        buckets = list(zip(bounds, self._latencies.cumsum().tolist(), strict=True))
        latency.add_metric([self._workspace], buckets, self._latency_sum)
        yield latency
        lag = {str(partition): records for partition, records in self.lag().items()}
        yield self._gauge("lag_records", "Raw records still to be read.", lag, "partition")
        if manifest := self._manifest:
            made = manifest.created.timestamp()
            yield self._gauge("model_info", "The model in use.", {manifest.version: 1}, "version")
            yield self._gauge("model_created_timestamp_seconds", "When it was made.", {"": made})
            yield self._gauge("model_age_seconds", "Its age.", {"": time.time() - made})

    def _counter(self, name: str, text: str) -> Counter:
        counter = Counter(f"moodwire_{name}", text, ["workspace"], registry=self.registry)
        return counter.labels(self._workspace)

    def _counters(
        self, name: str, text: str, label: str, values: Iterable[str]
    ) -> dict[str, Counter]:
        """Each starts at 0, or Prometheus would miss its first rise."""
        counter = Counter(f"moodwire_{name}", text, ["workspace", label], registry=self.registry)
        return {value: counter.labels(self._workspace, value) for value in values}

    def _gauge(self, name: str, text: str, values: Mapping[str, float], *label: str) -> Metric:
        gauge = GaugeMetricFamily(f"moodwire_{name}", text, labels=["workspace", *label])
        for key, value in values.items():
            gauge.add_metric([self._workspace, key], value)
        return gauge
