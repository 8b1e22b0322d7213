"""A worker stays in its group for as long as it runs, and leaves it when it is told to."""

from moodwire.stream.settings import TopicSettings
from moodwire.stream.topics import create_topics

# aiokafka believes that a consumer has been idle for a day, whenever it is not polling.
LONG_IDLE = """
from aiokafka.consumer.subscription_state import SubscriptionState
SubscriptionState.fetcher_idle_time = property(lambda self: 0 if self._fetch_count else 86_400)
"""
SLOW_REBUILD = """
import asyncio
from moodwire.stream.driver.client import Client
getmany = Client.getmany

async def one_by_one(self, **options):
    await asyncio.sleep(0.2)
    return await getmany(self, max_records=1, **options)

Client.getmany = one_by_one
"""


def test_a_worker_that_has_long_had_no_partition_takes_over(pipeline):
    create_topics(pipeline.servers, pipeline.workspace, TopicSettings(partitions=1))
    workers = [pipeline.start(patch=LONG_IDLE) for _ in range(2)]
    pipeline.wait_for(lambda: all(each.get("/health")[0] == 200 for each in workers), *workers)
    pipeline.send_tweets(0, 30, partition=0)
    pipeline.settle(30, *workers)

    spare, busy = sorted(workers, key=lambda each: each.metric("moodwire_records_total"))
    busy.stop()
    pipeline.send_tweets(30, 60, partition=0)
    pipeline.settle(60, spare)
    pipeline.assert_exact(range(60))


def test_sigterm_cuts_a_rebuild_off_and_the_next_worker_ends_it(pipeline):
    pipeline.create_topics()
    pipeline.send_tweets(0, 900)
    with pipeline.start() as first:
        pipeline.settle(900, first)
    pipeline.empty_redis()
    pipeline.send_tweets(900, 930)

    with pipeline.start(patch=SLOW_REBUILD) as slow:
        pipeline.wait_for(lambda: "Rebuilding" in slow.log.read_text(), slow)
    assert slow.process.returncode == 0
    assert "The rebuild is over" not in slow.log.read_text()
    assert "Traceback" not in slow.log.read_text()

    pipeline.settle(930, pipeline.start())
    pipeline.assert_exact(range(930))
