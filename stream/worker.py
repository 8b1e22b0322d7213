"""Puts a worker together, and runs it until it is told to stop or cannot go on."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import get_args

from aiohttp import web
from prometheus_client import disable_created_metrics
from redis import RedisError
from redis.asyncio import Redis

from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.stream import memory, page
from moodwire.stream.batches import Batches
from moodwire.stream.connection import SILENT_SECONDS, Connection
from moodwire.stream.driver import SESSION_SECONDS, Driver
from moodwire.stream.metrics import Metrics
from moodwire.stream.outputs import OUTPUT_TOO_LARGE, Preparer
from moodwire.stream.partitioner import by_partition
from moodwire.stream.patience import patiently
from moodwire.stream.payloads import Cause, Fields
from moodwire.stream.producer import Producer
from moodwire.stream.regional import RegionsPublisher
from moodwire.stream.scorer import UNSCORABLE, Scorer
from moodwire.stream.settings import Retention, TopicSettings, TotalsSettings, WorkerSettings
from moodwire.stream.topics import Topics
from moodwire.stream.totals.examples import Sampler
from moodwire.stream.totals.ledger import Ledger
from moodwire.stream.totals.reader import Totals
from moodwire.stream.web import Endpoints, serving
from moodwire.stream.workspace import Workspace

CAUSES = (*get_args(Cause), OUTPUT_TOO_LARGE, UNSCORABLE)
# With a second each for the web server, the producer and the threads, a stop takes under ten.
DRAIN_SECONDS = 6
AUDIT_SECONDS = 2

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
        by_partition([b"load the compiled code now"], 2)

    async def run(self) -> None:
        setup = self._setup
        async with AsyncExitStack() as stack:
            redis = setup.connection.async_redis_client(socket_timeout=SILENT_SECONDS)
            await stack.enter_async_context(redis)
            limit, patience = self._topics.output_limit(), setup.worker.patience
            producer = Producer(setup.connection, setup.workspace, limit, patience)
            await stack.enter_async_context(producer)
            incarnation = self._topics.incarnation()
            ledger = Ledger(redis, setup.workspace, incarnation, setup.totals, setup.retention)
            self._batches = await self._make_batches(ledger, producer)
            self._driver = Driver(
                setup.connection, setup.workspace, incarnation, self._batches.handle
            )
            self._publisher = RegionsPublisher(redis, setup.workspace, producer)
            self._metrics.lag = self._driver.lag
            await stack.enter_async_context(serving(setup.worker, self._routes(redis)))
            # A batch makes many objects and no cycles, and what exists now stays for good.
            gc.freeze()
            gc.set_threshold(100_000)
            await self._work()

    async def _make_batches(self, ledger: Ledger, producer: Producer) -> Batches:
        setup = self._setup
        await patiently(ledger.refuse_eviction, setup.worker.patience)
        preparer = Preparer(
            incarnation=ledger.incarnation,
            secret=await patiently(ledger.secret, setup.worker.patience),
            record_limit=producer.record_limit,
            sampler=Sampler() if setup.totals.examples else None,
        )
        return Batches(
            connection=setup.connection,
            workspace=setup.workspace,
            topics=self._topics,
            scorer=self._scorer,
            preparer=preparer,
            producer=producer,
            ledger=ledger,
            metrics=self._metrics,
            patience=setup.worker.patience,
            thread=ThreadPoolExecutor(1, "score"),
        )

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

    async def _work(self) -> None:
        patience, stop = self._setup.worker.patience, asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        chores = [
            self._consume(),
            _every(1, self._driver.check),
            _every(1, self._refuse_to_idle),
            _every(1, lambda: patiently(self._publisher.publish_in_turn, patience)),
            _every(1, lambda: asyncio.to_thread(self._scorer.follow_store)),
            _every(15, lambda: asyncio.to_thread(memory.give_back)),
            _every(AUDIT_SECONDS, lambda: self._batches.audit(self._driver.acknowledged())),
            _every(AUDIT_SECONDS, lambda: self._ask("Kafka", self._batches.check_topic)),
            _every(AUDIT_SECONDS, lambda: self._ask("Redis", self._batches.ledger.refuse_eviction)),
        ]
        tasks = [asyncio.create_task(chore) for chore in (*chores, stop.wait())]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        failure = next((error for task in done if (error := task.exception())), None)
        if failure:
            self._driver.abandon()
        drained, _ = await asyncio.wait(
            [asyncio.create_task(self._drain(publish=not failure))], timeout=DRAIN_SECONDS
        )
        if failure:
            raise failure
        if not drained:
            raise MoodwireError("Stopped with a batch unfinished. The next worker will redo it.")

    async def _consume(self) -> None:
        await self._driver.start()
        log.info(
            "Scoring %s with model %s.",
            self._setup.workspace.topic("raw"),
            self._scorer.bundle.version,
        )
        raise await asyncio.shield(self._driver.failure)

    async def _drain(self, publish: bool) -> None:
        await self._driver.stop()
        if publish:
            # What is left stays marked in Redis, for the next worker.
            with suppress(RedisError, MoodwireError):
                await self._publisher.publish()

    async def _ask(self, server: str, check: Callable[[], Awaitable[None]]) -> None:
        await patiently(check, self._setup.worker.patience)
        self._heard[server] = time.monotonic()

    def _stalled_for(self) -> float:
        return time.monotonic() - max(self._driver.moved_at(), self._batches.rebuilt_at)

    async def _refuse_to_idle(self) -> None:
        """It waits longer than the retries do, since their errors name a cause."""
        if (seconds := self._stalled_for()) > self._setup.worker.patience + 2 * SESSION_SECONDS:
            raise MoodwireError(
                f"A partition has not moved for {seconds:.0f} s: {self._trouble()}."
            )

    def _trouble(self) -> str | None:
        for server, heard in self._heard.items():
            if time.monotonic() - heard > SILENT_SECONDS:
                return f"waiting for {server}"
        if not self._driver.joined:
            return "joining the consumer group"
        if self._stalled_for() > SILENT_SECONDS:
            return "waiting for a batch, a partition's leader or the consumer group"
        return None


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await chore()
