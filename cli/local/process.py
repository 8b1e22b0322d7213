"""Child processes that never outlive their parent, however it ends."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import platformdirs
from filelock import FileLock

from moodwire.models.errors import MoodwireError

GRACE_SECONDS = 30
# Orphans all stop at once, so a worker may wait in vain for servers that have gone.
ORPHAN_SECONDS = 10

# -P keeps the current folder off the import path.
MOODWIRE = (sys.executable, "-P", "-m", "moodwire.cli")

# The child gets a process group of its own, with a watcher in it that reads a pipe from the
# parent. The pipe closes when the parent dies, even by SIGKILL, and the watcher ends the group.
_TETHER = f"""
exec 3<&0 </dev/null
(
    trap '' TERM
    read -r _ <&3
    kill -TERM 0
    (sleep {ORPHAN_SECONDS}; kill -KILL 0) &
    while kill -0 $$; do sleep 0.2; done
    kill -KILL 0
) >/dev/null 2>&1 &
exec "$@" 3<&-
"""


class Child:
    """A running program. With a `log`, its output goes there; `options` are Popen's."""

    def __init__(
        self, name: str, command: Sequence[str | Path], log: Path | None = None, **options: Any
    ) -> None:
        self.name = name
        self.log = log
        with ExitStack() as files:
            if log:
                options["stdout"] = options["stderr"] = files.enter_context(log.open("wb"))
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, name, *command],
                stdin=subprocess.PIPE,
                start_new_session=True,
                **options,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def check(self) -> None:
        """Raises if the program has ended."""
        if (status := self.process.poll()) is not None:
            raise MoodwireError(f"{self.name} stopped with status {status}. {self._see()}")

    def wait_until(self, ready: Callable[[], object], seconds: float = 180) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise MoodwireError(f"{self.name} was not ready in {seconds} s. {self._see()}")
            time.sleep(0.1)

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Asks the program to end, and after `grace` seconds ends it and all that it started."""
        tether = self.process.stdin
        if tether is None or tether.closed:
            return
        try:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            tether.close()

    def _see(self) -> str:
        return f"See {self.log}." if self.log else "Its last message is above."


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(count)
        ]


@contextmanager
def claimed_port(host: str, wanted: int) -> Iterator[int]:
    """The wanted port, or a free one if that is taken, or claimed for a child still starting."""
    cache = platformdirs.user_cache_path("moodwire", ensure_exists=True)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with ExitStack() as claim:
        port = 0
        with suppress(OSError):  # The lock's Timeout is one too.
            claim.enter_context(FileLock(cache / f"port-{wanted}.lock", timeout=0))
            with socket.create_server((host, wanted), family=family):
                port = wanted
        if not port:
            claim.close()
        yield port or free_ports(1)[0]


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """Makes SIGTERM and a closed terminal unwind as Ctrl-C does, so that all is tidied away."""
    numbers = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup, it is ignored.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
