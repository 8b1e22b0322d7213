"""Long-lived WebSocket and HTTP connections, and what to do when they break."""

import logging
import random
import time
from collections.abc import Callable, Iterator

import requests
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from moodwire.cli.sources.record import IDLE, IDLE_SECONDS, Records
from moodwire.models.errors import MoodwireError
from moodwire.stream.payloads import MAX_RECORD_BYTES

STEADY_SECONDS = 60
LONGEST_PAUSE = 900

log = logging.getLogger(__name__)


class Refused(Exception):
    """The server answered a request for its stream with an HTTP error."""

    def __init__(self, status: int, retry_after: str = "") -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self.retry_after = int(retry_after[:9]) if retry_after.isdecimal() else None


def reconnecting(
    name: str, once: Callable[[], Iterator[Records]], advice: str
) -> Iterator[Records]:
    """Calls `once` again whenever it ends, unless the server says that the fault is ours."""
    failures = 0
    while True:
        began, refusal = time.monotonic(), None
        try:
            yield from once()
        except Refused as error:
            if error.status < 500 and error.status not in (408, 429):
                raise MoodwireError(f"{name} answered {error}. Check {advice}.") from None
            refusal, cause = error, str(error)
        except (OSError, WebSocketException) as error:
            # Only the kind of error is told: its text may quote the request.
            cause = "it went silent" if "timed out" in str(error) else type(error).__name__
        else:
            cause = "it closed the stream"
        # Only a connection that lasted ends the back-off: a server may accept and hang up at once.
        failures = 1 if time.monotonic() - began > STEADY_SECONDS else failures + 1
        seconds = pause(failures, refusal) * random.uniform(1, 1.2)
        log.warning("No stream from %s (%s). Trying again in %.1f s.", name, cause, seconds)
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            yield IDLE
            time.sleep(IDLE_SECONDS)


def pause(failures: int, refusal: Refused | None) -> float:
    """Seconds to wait after so many failures in a row: briefly for the network, long for a 429."""
    doubling = 2.0 ** min(failures - 1, 10)
    brief = min(0.25 * doubling, 16)
    if refusal is None:
        return brief
    if refusal.retry_after is not None:
        return min(max(refusal.retry_after, brief), LONGEST_PAUSE)
    return min(60 * doubling, LONGEST_PAUSE) if refusal.status == 429 else min(5 * doubling, 320)


def messages(url: str, stall: float) -> Iterator[bytes | None]:
    """A WebSocket's messages, with None between them when they are far apart."""
    try:
        link = connect(
            url, open_timeout=stall, close_timeout=1, ping_interval=None, max_size=MAX_RECORD_BYTES
        )
    except InvalidStatus as error:
        answer = error.response
        raise Refused(answer.status_code, answer.headers.get("Retry-After", "")) from None
    with link:
        message: bytes | None
        silent = 0.0
        while silent < stall:
            try:
                message, silent = link.recv(IDLE_SECONDS, decode=False), 0
            except TimeoutError:
                message, silent = None, silent + IDLE_SECONDS
            yield message
    raise TimeoutError("timed out")


def lines(url: str, query: dict[str, str], token: str | None, stall: float) -> Iterator[bytes]:
    """The whole lines of an endless response. One that a break cuts short is left out."""

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    with requests.get(url, query, auth=sign, stream=True, timeout=stall) as answer:
        if answer.status_code != 200:
            raise Refused(answer.status_code, answer.headers.get("Retry-After", ""))
        pending = bytearray()
        for chunk in answer.iter_content(64 * 1024):
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield bytes(pending + end).rstrip(b"\r")
                pending.clear()
            if len(pending) <= MAX_RECORD_BYTES:
                pending += rest
