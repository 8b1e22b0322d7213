"""aiokafka's consumer, with a stop that ends well whatever the consumer was doing."""

import asyncio

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.group_coordinator import GroupCoordinator


class Client(AIOKafkaConsumer):  # type: ignore[misc]
    async def stop(self) -> None:
        """Ends the background tasks first, and so leaves aiokafka only the goodbyes.

        Its own stop would see a rebalance through, which can wait long for other workers. It would
        also raise CancelledError for a task that has just begun, or waits to retry a failed fetch.
        """
        if isinstance(group := self._coordinator, GroupCoordinator):
            await _end(group._coordination_task)
            joining = not group._heartbeat_task
            await _end(group._heartbeat_task, group._commit_refresh_task)
            if joining:
                # The request to leave would queue behind the open one to join.
                for link in list(self._client._conns.values()):
                    link.close()
                if group.member_id:
                    # Kafka knows a member from its first join, aiokafka only from that one's end.
                    group.generation = max(group.generation, 1)
        if fetcher := self._fetcher:
            await _end(fetcher._fetch_task)
            await _end(*fetcher._pending_tasks)
            fetcher._pending_tasks.clear()
        await super().stop()


async def _end(*tasks: asyncio.Task[object] | None) -> None:
    """A task can swallow its cancellation, while it is cancelling a task of its own."""
    while running := [task for task in tasks if task and task.cancel()]:
        await asyncio.wait(running, timeout=0.1)
