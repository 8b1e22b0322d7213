"""Puts a worker together, and runs it until it is told to stop or cannot go on."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from aiohttp import web
from prometheus_client import disable_created_metrics
from redis import RedisError
from redis.asyncio import Redis

from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.stream import memory, page
from moodwire.stream.connection import SILENT_SECONDS, Connection
from moodwire.stream.driver.app import Driver
from moodwire.stream.driver.consumer import SESSION_SECONDS
from moodwire.stream.handler import Handler
from moodwire.stream.metrics import Metrics
from moodwire.stream.outputs import OUTPUT_TOO_LARGE, Preparer
from moodwire.stream.partitioner import by_partition
from moodwire.stream.patience import patiently
from moodwire.stream.payloads import Cause, Fields
from moodwire.stream.producer import Producer
from moodwire.stream.regional import RegionsPublisher
from moodwire.stream.scorer import UNSCORABLE, Scorer
from moodwire.stream.settings import Retention, TopicSettings, TotalsSettings, WorkerSettings
from moodwire.stream.topics import TopicChanged, Topics
from moodwire.stream.totals.examples import Sampler
from moodwire.stream.totals.ledger import Ledger
from moodwire.stream.totals.reader import Totals
from moodwire.stream.web import Endpoints, serving
from moodwire.stream.workspace import Workspace

CAUSES = (*get_args(Cause), OUTPUT_TOO_LARGE, UNSCORABLE)
# With a second each for the web server, the producer and the threads, a stop takes under ten.
DRAIN_SECONDS = 6
AUDIT_SECONDS = 2
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Setup:
    workspace: Workspace
    connection: Connection
    fields: Fields
    topics: TopicSettings
    retention: Retention
    totals: TotalsSettings
    worker: WorkerSettings


@dataclass(frozen=True)
class _Shift:
    """The parts that are made for one raw topic and one size limit."""

    driver: Driver
    handler: Handler
    publisher: RegionsPublisher

    def stalled_for(self) -> float:
        return time.monotonic() - max(self.driver.moved_at(), self.handler.rebuilt_at)


class Worker:
    def __init__(self, setup: Setup) -> None:
        """Does the slow part of starting, with no event loop to hold up."""
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._setup = setup
        self._metrics = Metrics(setup.workspace.workspace, CAUSES)
        self._store = Store(setup.workspace.store_url)
        self._scorer = Scorer(self._store, setup.fields, setup.worker, self._metrics)
        self._topics = Topics(setup.connection, setup.workspace)
        self._topics.create(setup.topics, setup.retention)
        self._heard = dict.fromkeys(("Kafka", "Redis"), time.monotonic())
        self._thread = ThreadPoolExecutor(1, "score")
        self._stop = asyncio.Event()
        self._shift: _Shift | None = None
        by_partition([b"load the compiled code now"], 2)

    async def run(self) -> None:
        setup = self._setup
        redis = setup.connection.async_redis_client(socket_timeout=SILENT_SECONDS)
        async with redis, serving(setup.worker, self._routes(redis)):
            found = await self._look_at_topics()
            while not self._stop.is_set():
                try:
                    await self._work_on(redis, *found)
                except TopicChanged as change:
                    if found == (found := await self._look_at_topics()):
                        raise
                    log.error("%s Starting anew.", change)

    async def _look_at_topics(self) -> tuple[str, int]:
        def look() -> tuple[str, int]:
            return self._topics.incarnation(), self._topics.output_limit()

        return await patiently(lambda: asyncio.to_thread(look), self._setup.worker.patience)

    async def _work_on(self, redis: Redis, incarnation: str, limit: int) -> None:
        setup, patience = self._setup, self._setup.worker.patience
        ledger = Ledger(redis, setup.workspace, incarnation, setup.totals, setup.retention)
        await patiently(ledger.refuse_eviction, patience)
        async with Producer(setup.connection, setup.workspace, limit, patience) as producer:
            preparer = Preparer(
                incarnation=incarnation,
                secret=await patiently(ledger.secret, patience),
                record_limit=producer.record_limit,
                sampler=Sampler() if setup.totals.examples else None,
            )
            handler = Handler(
                connection=setup.connection,
                workspace=setup.workspace,
                topics=self._topics,
                scorer=self._scorer,
                preparer=preparer,
                producer=producer,
                ledger=ledger,
                metrics=self._metrics,
                patience=patience,
                thread=self._thread,
            )
            driver = Driver(setup.connection, setup.workspace, incarnation, handler.handle)
            publisher = RegionsPublisher(redis, setup.workspace, producer)
            self._shift, self._metrics.lag = _Shift(driver, handler, publisher), driver.lag
            # A batch makes many objects and no cycles, and what exists now stays for good.
            gc.freeze()
            gc.set_threshold(100_000)
            await self._work(self._shift)

    def _routes(self, redis: Redis) -> list[web.AbstractRouteDef]:
        workspace = self._setup.workspace
        totals = Totals(redis, workspace)
        endpoints = Endpoints(
            workspace=workspace.workspace,
            totals=totals,
            metrics=self._metrics,
            trouble=self._trouble,
        )
        return [*endpoints.routes(), *page.routes(totals, self._store, lambda: self._scorer.bundle)]

    async def _work(self, shift: _Shift) -> None:
        """Until a signal or a failure. At other times, a signal ends the process at once."""
        driver, handler, loop = shift.driver, shift.handler, asyncio.get_running_loop()
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, self._stop.set)
        chores = [
            self._consume(driver),
            _every(1, driver.check),
            _every(1, lambda: self._refuse_to_idle(shift)),
            _every(1, lambda: patiently(shift.publisher.publish_in_turn, handler.patience)),
            _every(1, lambda: asyncio.to_thread(self._scorer.follow_store)),
            _every(15, lambda: asyncio.to_thread(memory.give_back)),
            _every(AUDIT_SECONDS, lambda: handler.audit(driver.acknowledged())),
            _every(AUDIT_SECONDS, lambda: self._ask("Kafka", handler.check_topic)),
            _every(AUDIT_SECONDS, lambda: self._ask("Redis", handler.ledger.refuse_eviction)),
        ]
        tasks = [asyncio.create_task(chore) for chore in (*chores, self._stop.wait())]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        failure = next((error for task in done if (error := task.exception())), None)
        if failure:
            driver.abandon()
        draining = asyncio.create_task(_drain(shift, publish=not failure))
        drained, _ = await asyncio.wait([draining], timeout=DRAIN_SECONDS)
        self._shift, self._metrics.lag = None, dict
        if isinstance(failure, TopicChanged) and (not drained or self._stop.is_set()):
            # No new shift can start beside one that is stuck.
            raise MoodwireError(str(failure))
        if failure:
            for number in STOP_SIGNALS:
                loop.remove_signal_handler(number)
            raise failure
        if not drained:
            raise MoodwireError(
                "A batch or a server held up the stop. The next worker does the rest."
            )
        draining.result()

    async def _consume(self, driver: Driver) -> None:
        await driver.start()
        raw = self._setup.workspace.topic("raw")
        log.info("Scoring %s with model %s.", raw, self._scorer.bundle.version)
        raise await asyncio.shield(driver.failure)

    async def _ask(self, server: str, check: Callable[[], Awaitable[None]]) -> None:
        await patiently(check, self._setup.worker.patience)
        self._heard[server] = time.monotonic()

    async def _refuse_to_idle(self, shift: _Shift) -> None:
        """It waits longer than the retries do, since their errors name a cause."""
        if (idle := shift.stalled_for()) > self._setup.worker.patience + 2 * SESSION_SECONDS:
            raise MoodwireError(f"A partition has not moved for {idle:.0f} s: {self._trouble()}.")

    def _trouble(self) -> str | None:
        for server, heard in self._heard.items():
            if time.monotonic() - heard > SILENT_SECONDS:
                return f"waiting for {server}"
        if not self._shift or not self._shift.driver.joined:
            return "joining the consumer group"
        if self._shift.stalled_for() > SILENT_SECONDS:
            return "waiting for a batch, a partition's leader or the consumer group"
        return None


async def _drain(shift: _Shift, publish: bool) -> None:
    shift.handler.stopping = True
    await shift.driver.stop()
    if publish:
        # What is left stays marked in Redis, for the next worker.
        with suppress(RedisError, MoodwireError):
            await shift.publisher.publish()


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await chore()
