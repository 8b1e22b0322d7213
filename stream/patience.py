"""Keeps trying Kafka or Redis for a bounded time."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redis import RedisError

from moodwire.models.errors import MoodwireError

T = TypeVar("T")

log = logging.getLogger(__name__)


class Unanswered(MoodwireError):
    """Kafka gave no answer to a question, but may give one later."""


async def patiently(call: Callable[[], Awaitable[T]], seconds: float) -> T:
    """`call` must be safe to repeat: a reply can be lost after Redis has acted."""
    deadline, pause = None, 0.05
    while True:
        try:
            return await call()
        except (RedisError, Unanswered) as error:
            server = "Redis" if isinstance(error, RedisError) else "Kafka"
            cause = str(error).rstrip(".")
            if deadline is None:
                deadline = time.monotonic() + seconds
                log.warning("%s failed, trying again: %s.", server, cause)
            elif time.monotonic() > deadline:
                raise MoodwireError(f"{server} has failed for {seconds:g} s: {cause}.") from None
        await asyncio.sleep(pause)
        pause = min(pause * 2, 1)
