"""The worker's step, kept current: the serving bundle, the watches and the drift sample."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.stream.batch import Stretch
from moodwire.stream.metrics import Metrics
from moodwire.stream.payloads import Fields, PayloadReader
from moodwire.stream.posts import Unreadable
from moodwire.stream.records import Origin
from moodwire.stream.regions import Locator
from moodwire.stream.settings import WorkerSettings
from moodwire.stream.step import Line, Raw, Results, Step, dead_letter
from moodwire.stream.watches import Watches

UNSCORABLE = "unscorable"
DRIFT_POSTS = 100
RETRY_SECONDS = 30
_WARM_UP = "a good day :)"

log = logging.getLogger(__name__)


class Scorer:
    """`run` belongs to the scoring thread. `follow_store` runs on another one."""

    def __init__(
        self, store: Store, fields: Fields, settings: WorkerSettings, metrics: Metrics
    ) -> None:
        self._store, self._metrics = store, metrics
        self._serving: str | None = None
        self._failed: tuple[str, float] = ("", 0.0)
        self._chores_at = 0.0
        reader, locator = PayloadReader(fields), Locator(settings.geojson)
        watches = Watches(settings.watches)
        bundle = self._load_if_changed() or self._warm(store.load(None))
        self._step = Step(reader=reader, bundle=bundle, locator=locator, watches=watches)
        metrics.serve(bundle.manifest)

    @property
    def bundle(self) -> Bundle:
        return self._step.bundle

    def run(self, stretches: Sequence[Stretch]) -> list[Results]:
        step, now = self._step, time.monotonic()
        if due := now - self._chores_at > 1:
            self._chores_at = now
            step.watches.reload()
        results = [run_around_poison(step, each.records, each.partition) for each in stretches]
        if due and (posts := [post for found in results for post in found.posts]):
            sample = posts[:: len(posts) // DRIFT_POSTS + 1]
            self._metrics.drift(step.bundle.drift([post.text for post in sample]))
        return results

    def follow_store(self) -> None:
        """The swap is one assignment, which the next batch sees."""
        if bundle := self._load_if_changed():
            self._step = replace(self._step, bundle=bundle)
            self._metrics.serve(bundle.manifest)
            self._metrics.swaps.inc()
            log.info("Now scoring with model %s.", bundle.version)

    def _load_if_changed(self) -> Bundle | None:
        attempt = "the store"
        try:
            version = self._store.serving()
            attempt = f"model {version}"
            if version == self._serving or self._failed_lately(attempt):
                return None
            bundle = self._warm(self._store.load(version))
        except MoodwireError as error:
            if not self._failed_lately(attempt):
                self._failed = (attempt, time.monotonic())
                self._metrics.load_failures.inc()
                log.error("Cannot load %s, so the model stays as it is. %s", attempt, error)
            return None
        self._serving = version
        return bundle

    def _failed_lately(self, attempt: str) -> bool:
        return self._failed[0] == attempt and time.monotonic() - self._failed[1] < RETRY_SECONDS

    @staticmethod
    def _warm(bundle: Bundle) -> Bundle:
        """The first calls load compiled code, which must not hold up a batch."""
        bundle.score([_WARM_UP])
        bundle.drift([_WARM_UP])
        return bundle


def run_around_poison(step: Step, records: Sequence[Raw], partition: int) -> Results:
    """A record that makes the step fail becomes a dead letter, or it would stop every worker."""
    try:
        return step.run(records, partition)
    except MemoryError:
        raise
    except Exception as error:
        results = Results()
        if len(records) > 1:
            for half in (records[: len(records) // 2], records[len(records) // 2 :]):
                for name, found in vars(run_around_poison(step, half, partition)).items():
                    getattr(results, name).extend(found)
            return results
        # If a harmless post fails too, the fault is not in the record, and this raises.
        step.run([Line(0, b'{"text": "%s"}' % _WARM_UP.encode())])
        log.exception("Partition %d, offset %d cannot be scored.", partition, records[0].offset)
        problem = Unreadable(UNSCORABLE, f"Scoring failed with {type(error).__name__}.")
        origin = Origin(partition, records[0].offset, 0)
        results.dead.append(dead_letter(records[0], origin, problem))
        return results
