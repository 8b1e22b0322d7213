"""The trainer's Prometheus metrics."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge

from moodwire.models.sentiment import CLASSES, Class
from moodwire.trainer.verdict import Outcome, Verdict


class TrainerMetrics:
    def __init__(self, workspace: str) -> None:
        self.registry = CollectorRegistry()
        self._workspace = workspace
        self._refits = Counter(
            "moodwire_refits",
            "Refits, by outcome.",
            ["workspace", "outcome"],
            registry=self.registry,
        )
        self._figure = self._gauge("gate_figure", "The last gate's figures.", "check", "bundle")
        self._passed = self._gauge("gate_passed", "0 if the last gate found a loss.", "check")
        self._posts = self._gauge("corpus_posts", "Posts in the corpus.", "by", "label")
        self._seconds = self._gauge("refit_seconds", "How long the last judged refit took.")
        self._when = self._gauge("refit_timestamp_seconds", "When a refit was last considered.")
        for outcome in get_args(Outcome):
            self._refits.labels(workspace, outcome)

    def corpus(self, counts: dict[tuple[bool, Class], int]) -> None:
        for human, by in ((False, "auto"), (True, "human")):
            for label in CLASSES:
                self._posts.labels(self._workspace, by, label).set(counts.get((human, label), 0))

    def refit(self, verdict: Verdict, seconds: float) -> None:
        self._refits.labels(self._workspace, verdict.outcome).inc()
        self._when.labels(self._workspace).set(verdict.time.timestamp())
        if verdict.figures:
            self._seconds.labels(self._workspace).set(seconds)
            self._figure.clear()
            self._passed.clear()
        for each in verdict.figures:
            self._passed.labels(self._workspace, each.check).set(each.change != "loss")
            for bundle in ("candidate", "serving", "base"):
                self._figure.labels(self._workspace, each.check, bundle).set(getattr(each, bundle))

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"moodwire_{name}", meaning, ["workspace", *labels], registry=self.registry)
