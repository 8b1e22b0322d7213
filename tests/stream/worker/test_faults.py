"""No post is lost or counted twice, whatever happens to a worker or to Redis."""

import asyncio
import json
import time
from contextlib import suppress
from unittest.mock import Mock

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from moodwire.cli.local.servers import Redis
from moodwire.models.errors import MoodwireError
from moodwire.stream.batch import Batch, Stretch
from moodwire.stream.handler import Handler
from moodwire.stream.progress import caught_up
from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.step import Line
from moodwire.stream.topics import Topics
from moodwire.stream.totals.layout import Mark
from moodwire.stream.totals.ledger import Ledger

OLD_RECEIPT = json.dumps({"topic": "the-old-topic", "summary": {}, "v": 1})


def recreate_raw(pipeline):
    admin = AdminClient(pipeline.kafka)
    for deletion in admin.delete_topics([pipeline.workspace.topic("raw")]).values():
        deletion.result()
    pipeline.eventually(lambda: pipeline.workspace.topic("raw") not in admin.list_topics().topics)
    pipeline.create_topics()


def committed(pipeline):
    consumer = Consumer(pipeline.kafka | {"group.id": pipeline.workspace.group})
    partitions = [TopicPartition(pipeline.workspace.topic("raw"), p) for p in range(3)]
    return sum(max(partition.offset, 0) for partition in consumer.committed(partitions, 60))


def try_commit(consumer, offsets):
    """Kafka refuses an outsider's commit until the group is empty."""
    with suppress(KafkaException):
        return consumer.commit(offsets=offsets, asynchronous=False)


def test_a_worker_killed_mid_stream_loses_nothing_and_counts_nothing_twice(pipeline):
    pipeline.create_topics()
    pipeline.send_tweets(0, 20_000)
    first = pipeline.start()
    pipeline.wait_for(lambda: pipeline.count() >= 3000, first)
    first.process.kill()
    first.process.wait()
    pipeline.send_tweets(20_000, 22_000)
    assert committed(pipeline) <= pipeline.count() < 22_000
    # Whenever the kill fell, the next worker now meets records that are counted but not committed.
    consumer = Consumer(pipeline.kafka | {"group.id": pipeline.workspace.group})
    rewound = [TopicPartition(pipeline.workspace.topic("raw"), p, 0) for p in range(3)]
    pipeline.eventually(lambda: try_commit(consumer, rewound))

    second = pipeline.start()
    pipeline.settle(22_000, second)
    pipeline.assert_exact(range(22_000))


def test_workers_join_and_leave_and_sigterm_commits_all_that_was_counted(pipeline):
    pipeline.create_topics()
    first, second, sent = pipeline.start(), pipeline.start(), 0

    def both_work():
        nonlocal sent
        pipeline.send_tweets(sent, sent := sent + 90)
        return all(worker.metric("moodwire_records_total") for worker in (first, second))

    pipeline.wait_for(both_work, first, second)
    pipeline.send_tweets(sent, sent := sent + 9000)
    first.process.terminate()
    assert first.process.wait(60) == 0
    pipeline.send_tweets(sent, sent := sent + 900)
    pipeline.wait_for(lambda: pipeline.count() >= sent, second)
    second.process.terminate()
    assert second.process.wait(60) == 0

    assert committed(pipeline) == sent
    pipeline.assert_exact(range(sent))
    assert "Traceback" not in first.log.read_text() + second.log.read_text()


def test_totals_that_redis_lost_are_rebuilt_and_nothing_is_produced_again(pipeline):
    pipeline.create_topics()
    pipeline.send_tweets(0, 3000)
    worker = pipeline.start()
    pipeline.settle(3000, worker)

    # All of it, while the stream is idle.
    pipeline.empty_redis()
    pipeline.settle(3000, worker)
    pipeline.assert_exact(range(3000))
    assert pipeline.count("read") == 3000
    assert worker.metric("moodwire_rebuilds_total") >= 1
    assert "Redis has lost totals" in worker.log.read_text()

    # Its last moments, as after a crash, while posts arrive.
    raw_redis = pipeline.servers.redis_client()
    raw_redis.delete(pipeline.prefix + "publishing")
    saved = {name: raw_redis.dump(name) for name in raw_redis.keys(pipeline.prefix + "*")}
    pipeline.send_tweets(3000, 4000)
    pipeline.settle(4000, worker)
    with raw_redis.pipeline() as at_once:
        at_once.delete(*raw_redis.keys(pipeline.prefix + "*"))
        for name, dump in saved.items():
            at_once.restore(name, 0, dump, replace=True)
        at_once.execute()
    pipeline.send_tweets(4000, 5000)
    pipeline.settle(5000, worker)
    pipeline.assert_exact(range(5000))
    assert json.loads(worker.get("/totals")[1])["incomplete_before"] is None

    # All of it, when the scored topic has begun to expire.
    oldest = [TopicPartition(pipeline.workspace.topic("scored"), 0, 100)]
    admin = AdminClient(pipeline.kafka)
    assert [done.result().low_watermark for done in admin.delete_records(oldest).values()] == [100]
    pipeline.empty_redis()
    pipeline.settle(4900, worker)
    answer = json.loads(worker.get("/totals?span=day")[1])
    assert answer["incomplete_before"]
    assert [(t["posts"] + t["reposts"], t["complete"]) for t in answer["totals"]] == [(4900, False)]


def test_aborted_transactions_are_skipped_and_every_codec_is_read(pipeline):
    pipeline.create_topics()
    worker = pipeline.start()
    for number, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        producer = pipeline.producer(compression_type=codec, transactional_id=pipeline.prefix)
        producer.init_transactions(60)
        producer.begin_transaction()
        pipeline.send_tweets(number * 300, number * 300 + 300, producer=producer)
        producer.commit_transaction(60)
        producer.begin_transaction()
        pipeline.send_tweets(9000, 9050, producer=producer)
        producer.abort_transaction(60)
    topics = Topics(pipeline.servers, pipeline.workspace)

    async def done():
        async with pipeline.servers.async_redis_client() as redis:
            return await caught_up(topics, redis, pipeline.workspace)

    pipeline.wait_for(lambda: asyncio.run(done()), worker)
    pipeline.assert_exact(range(1500))
    pipeline.wait_for(lambda: committed(pipeline) == sum(topics.end_offsets().values()), worker)
    assert worker.metric("moodwire_lag_records") == 0
    assert worker.metric("moodwire_expired_records_total") == 0


def test_a_recreated_raw_topic_is_read_from_its_start(pipeline):
    pipeline.create_topics()
    pipeline.send_tweets(0, 900)
    worker = pipeline.start()
    pipeline.settle(900, worker)
    recreate_raw(pipeline)
    pipeline.send_tweets(900, 1200)

    pipeline.settle(1200, worker)
    assert "deleted and made again" in worker.log.read_text()
    worker.process.terminate()
    assert worker.process.wait(60) == 0
    pipeline.send_tweets(1200, 1500)
    # A commit from the old topic's time can outlive it.
    late = Consumer(pipeline.kafka | {"group.id": pipeline.workspace.group})
    stale = [TopicPartition(pipeline.workspace.topic("raw"), 0, 150, metadata=OLD_RECEIPT)]
    pipeline.eventually(lambda: try_commit(late, stale))
    pipeline.settle(1500, pipeline.start())
    assert (
        sum(sum(n[:4]) + sum(n[6:10]) for (_, s), n in pipeline.totals("day").items() if s == "||")
        == 1500
    )
    assert sorted(int(post["id"]) for post in pipeline.read("scored")) == list(range(1500))


def test_a_batch_from_a_recreated_topic_is_refused_even_if_its_offsets_follow_on(pipeline):
    """Counted under the old topic's marks, it would count again when the new one is read."""
    pipeline.create_topics()
    servers, workspace = pipeline.servers, pipeline.workspace
    topics = Topics(servers, workspace)
    old = topics.incarnation()
    recreate_raw(pipeline)

    async def handle():
        async with servers.async_redis_client() as redis:
            ledger = Ledger(redis, workspace, old, TotalsSettings(), Retention())
            unreached = dict.fromkeys(("producer", "metrics", "thread"))
            handler = Handler(
                connection=servers,
                workspace=workspace,
                topics=topics,
                ledger=ledger,
                scorer=Mock(),
                preparer=Mock(),
                patience=60,
                **unreached,
            )
            stretch = Stretch(0, Mark(), 1, [Line(0, pipeline.tweet(0))])
            await handler.handle(Batch([stretch], time.monotonic()))

    with pytest.raises(MoodwireError, match="deleted and made again"):
        asyncio.run(handle())


def test_a_worker_outlasts_a_short_outage_of_redis_and_exits_on_a_long_one(pipeline, tmp_path):
    pipeline.create_topics()
    with Redis(tmp_path / "redis") as server:
        server.wait()
        pipeline.redis = type(pipeline.redis).from_url(server.address, decode_responses=True)
        worker = pipeline.start("--redis", server.address, "--patience", 15)
        pipeline.send_tweets(0, 300)
        pipeline.settle(300, worker)

        server.stop()
        pipeline.send_tweets(300, 600)
        pipeline.wait_for(lambda: "trying again" in worker.log.read_text(), worker)
        server.start()
        server.wait()
        pipeline.settle(600, worker)
        pipeline.assert_exact(range(600))

        server.stop()
        pipeline.send_tweets(600, 900)
        assert worker.process.wait(120) == 1
    assert worker.log.read_text().splitlines()[-1].startswith("moodwire: Redis has failed")
    assert committed(pipeline) <= 600
