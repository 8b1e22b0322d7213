"""Keeps trying Redis for a bounded time."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redis import RedisError

from moodwire.models.errors import MoodwireError

T = TypeVar("T")

log = logging.getLogger(__name__)


async def patiently(call: Callable[[], Awaitable[T]], seconds: float) -> T:
    """`call` must be safe to repeat: a reply can be lost after Redis has acted."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while True:
        try:
            return await call()
        except RedisError as error:
            cause = str(error).rstrip(".")
            if time.monotonic() > deadline:
                raise MoodwireError(f"Redis has failed for {seconds:g} s: {cause}.") from None
            if pause == 0.05:
                log.warning("Redis failed, trying again: %s.", cause)
        await asyncio.sleep(pause)
        pause = min(pause * 2, 1)
