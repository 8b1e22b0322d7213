import asyncio
from contextlib import suppress

import pytest
from confluent_kafka.admin import AdminClient

from moodwire.stream.driver.client import Client
from moodwire.stream.settings import TopicSettings
from moodwire.stream.topics import create_topics

NEVER_MS = 3_600_000
PATIENCE_SECONDS = 60


@pytest.fixture
def client(servers, workspace):
    create_topics(servers, workspace, TopicSettings(partitions=2))
    return lambda **options: Client(workspace.topic("raw"), **servers.kafka_options() | options)


def run(scene):
    """Every task that the scene started must be over with it."""

    async def checked():
        # Not wait_for, whose cancellation a stuck stop would swallow.
        playing = asyncio.create_task(scene())
        await asyncio.wait([playing], timeout=PATIENCE_SECONDS)
        playing.result()
        await asyncio.sleep(0.1)
        names = [task.get_coro().__qualname__ for task in asyncio.all_tasks()]
        assert [name for name in names if "Fetcher" in name or "Coordinator" in name] == []

    asyncio.run(checked())


@pytest.mark.parametrize("grouped", [False, True])
def test_it_stops_while_a_failed_fetch_waits_to_be_retried(client, workspace, grouped, caplog):
    async def scene():
        consumer = client(group_id=workspace.group if grouped else None)
        await consumer.start()
        consumer._fetcher._retry_backoff = NEVER_MS
        while "Failed fetch" not in caplog.text:
            await consumer.getmany(timeout_ms=100)
            for link in list(consumer._client._conns.values()):
                link.close()
        await consumer.stop()

    run(scene)


def test_it_stops_a_fetcher_that_swallows_a_cancellation(client):
    async def scene():
        consumer = client()
        await consumer.start()
        while not (fetcher := consumer._fetcher)._pending_tasks:
            await asyncio.sleep(0)

        async def slow_to_cancel():
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(2 * PATIENCE_SECONDS)
            reached.set()
            await asyncio.sleep(2 * PATIENCE_SECONDS)

        # A new assignment makes the fetcher cancel its requests, and wait for each.
        reached = asyncio.Event()
        fetcher._pending_tasks.add(asyncio.create_task(slow_to_cancel()))
        await asyncio.sleep(0)
        consumer._subscription.assign_from_subscribed(set(consumer.assignment()))
        await reached.wait()
        await consumer.stop()

    run(scene)


def test_it_leaves_in_the_middle_of_its_first_join(client, servers, workspace):
    async def scene():
        options = {"group_id": workspace.group, "rebalance_timeout_ms": NEVER_MS}
        options |= {"request_timeout_ms": 2 * NEVER_MS, "session_timeout_ms": 600_000}
        # The first never hears of the rebalance, so the second's request to join stays open.
        deaf, joining = client(heartbeat_interval_ms=500_000, **options), client(**options)
        await deaf.start()
        starting = asyncio.create_task(joining.start())
        while not (joining._coordinator and joining._coordinator.member_id):
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.2)
        await joining.stop()
        admin = AdminClient(servers.confluent_options())
        group = admin.describe_consumer_groups([workspace.group])[workspace.group].result()
        assert [member.member_id for member in group.members] == [deaf._coordinator.member_id]
        starting.cancel()
        await deaf.stop()

    run(scene)
