"""Tells whether the workers have caught up with the raw topic."""

import asyncio

from redis.asyncio import Redis

from moodwire.stream.topics import Topics
from moodwire.stream.totals.layout import Mark, key
from moodwire.stream.totals.ledger import read_marks
from moodwire.stream.workspace import Workspace


async def caught_up(topics: Topics, redis: Redis, workspace: Workspace) -> bool:
    """Whether every raw record is counted, and every total is on the regions topic."""
    incarnation = await asyncio.to_thread(topics.incarnation)
    ends = await asyncio.to_thread(topics.end_offsets)
    marks = await read_marks(redis, workspace, incarnation)
    counted = all(marks.get(partition, Mark()).offset >= end for partition, end in ends.items())
    return counted and not await redis.exists(key(workspace, "dirty"))
