"""The trainer: keep the corpus level with the topics, and refit on a timer."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from msgspec.structs import replace
from prometheus_client import start_http_server

from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.stream import memory
from moodwire.stream.connection import Connection
from moodwire.stream.settings import Retention
from moodwire.stream.workspace import Workspace
from moodwire.trainer import intake
from moodwire.trainer.corpus import Corpus
from moodwire.trainer.examples import Example
from moodwire.trainer.metrics import TrainerMetrics
from moodwire.trainer.refit import refit
from moodwire.trainer.settings import Selection, TrainerSettings
from moodwire.trainer.verdict import Verdict

CATCH_UP_SECONDS = 30

log = logging.getLogger(__name__)


class Trainer:
    def __init__(
        self,
        workspace: Workspace,
        connection: Connection,
        settings: TrainerSettings,
        selection: Selection,
        retention: Retention,
        gate_file: Sequence[Example] = (),
    ) -> None:
        self._workspace, self._connection = workspace, connection
        self._settings, self._selection, self._gate_file = settings, selection, gate_file
        self._store = Store(workspace.store_url, settings.keep_models)
        self._corpus = Corpus(
            workspace.folder / "corpus.sqlite", settings, selection, retention.text_hours * 3600
        )
        self._metrics = TrainerMetrics(workspace.workspace)

    def run(self) -> NoReturn:
        """Outlives a failed refit and an outage of Kafka: both are logged, counted and retried."""
        memory.share_one_heap()
        self._serve_metrics()
        pause = self._settings.refit_minutes * 60
        due = time.monotonic() + pause
        while True:
            refitting = time.monotonic() >= due
            try:
                self.once() if refitting else self._catch_up()
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, MoodwireError))
                if refitting:
                    failed = Verdict("failed", str(error))
                    self._metrics.refit(failed, 0)
                    with suppress(MoodwireError):  # the store may be what failed
                        self._store.record_refit(failed.stored())
            if refitting:
                due = time.monotonic() + pause
            memory.give_back()
            time.sleep(min(CATCH_UP_SECONDS, max(due - time.monotonic(), 0)))

    def once(self) -> Verdict:
        self._catch_up()
        started = time.monotonic()
        verdict = refit(
            self._store,
            self._corpus.examples(),
            self._sample_stream,
            min_new=self._settings.min_new,
            gate_file=self._gate_file,
            from_nothing=self._selection.from_nothing,
            ensemble=self._selection.ensemble,
        )
        if capped := self._corpus.capped():
            cap = self._settings.author_cap
            flood = f"{capped:,} posts were left out, past the cap of {cap} an author."
            verdict = replace(verdict, reason=f"{verdict.reason} {flood}")
        if verdict.outcome != "skipped":
            self._corpus.mark_seen()
        log.info("Refit %s. %s Serving: %s.", verdict.outcome, verdict.reason, verdict.model)
        for figure in verdict.figures:
            log.info("  %s: %s, on %d posts.", figure.change, figure, figure.posts)
        self._store.record_refit(verdict.stored())
        self._metrics.refit(verdict, time.monotonic() - started)
        return verdict

    def _catch_up(self) -> None:
        try:
            intake.catch_up(self._connection, self._workspace, self._corpus)
        finally:
            # Text expires whether or not Kafka answers.
            self._corpus.trim()
            self._metrics.corpus(self._corpus.counts())

    def _sample_stream(self) -> list[str]:
        return intake.sample_stream(
            self._connection, self._workspace, self._corpus, self._selection
        )

    def _serve_metrics(self) -> None:
        host, port = self._settings.trainer_host, self._settings.trainer_port
        try:
            server, _ = start_http_server(port, host, self._metrics.registry)
        except OSError as error:
            raise MoodwireError(
                f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
                "Choose another --trainer-port, or 0 for any."
            ) from error
        log.info("Trainer's metrics: http://%s:%d/metrics", host, server.server_port)
