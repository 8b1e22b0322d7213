"""`moodwire worker`."""

import asyncio
import os
import threading

from moodwire.cli.options import Flat
from moodwire.stream import memory
from moodwire.stream.connection import Connection
from moodwire.stream.payloads import Fields
from moodwire.stream.settings import Retention, TopicSettings, TotalsSettings, WorkerSettings
from moodwire.stream.workspace import Workspace

EXIT_SECONDS = 1


def worker(
    *,
    settings: Flat[WorkerSettings] = WorkerSettings(),
    workspace: Flat[Workspace] = Workspace(),
    connection: Flat[Connection] = Connection(),
    topics: Flat[TopicSettings] = TopicSettings(),
    retention: Flat[Retention] = Retention(),
    totals: Flat[TotalsSettings] = TotalsSettings(),
    fields: Flat[Fields] = Fields(),
) -> None:
    """Score the raw topic, keep the totals, and serve the live page and the metrics.

    Start more workers to share the partitions. SIGTERM or Ctrl-C finishes the batch in hand.
    """
    memory.share_one_heap()
    memory.reuse_buffers()
    connection = connection.reach(workspace.home)
    from moodwire.stream.worker import Setup, Worker

    setup = Setup(
        workspace=workspace,
        connection=connection,
        fields=fields,
        topics=topics,
        retention=retention,
        totals=totals,
        worker=settings,
    )
    status = 1
    try:
        # Not asyncio.run, which at its end waits for every task, even one stuck on a dead server.
        asyncio.new_event_loop().run_until_complete(Worker(setup).run())
        status = 0
    finally:
        # Python waits for threads too. Any error is printed before this fires.
        last_resort = threading.Timer(EXIT_SECONDS, os._exit, [status])
        last_resort.daemon = True
        last_resort.start()
