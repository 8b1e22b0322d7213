"""The worker and the trainer, as children of `up`."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from typing import IO

from moodwire.cli.local.process import MOODWIRE, Child
from moodwire.cli.options import PREFIX


@contextmanager
def service(name: str, settings: Mapping[str, str], *arguments: str) -> Iterator[Child]:
    """Runs a subcommand with exactly these settings, and passes its messages on."""
    log_level = f"{PREFIX}LOG"
    env = {k: v for k, v in os.environ.items() if not k.startswith(PREFIX) or k == log_level}
    child = Child(
        f"The {name}",
        [*MOODWIRE, name, *arguments],
        env=env | dict(settings),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    relay = threading.Thread(target=_relay, args=[child.process.stderr], daemon=True)
    relay.start()
    try:
        with child:
            yield child
    finally:
        relay.join(2)


def is_healthy(host: str, port: int) -> bool:
    link = HTTPConnection(host, port, timeout=5)
    try:
        link.request("GET", "/health")
        return link.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        link.close()


def _relay(output: IO[bytes]) -> None:
    """Through `sys.stderr`, where the display can keep the lines above itself."""
    with output:
        for line in output:
            with suppress(OSError):
                print(line.decode(errors="replace").rstrip(), file=sys.stderr, flush=True)
