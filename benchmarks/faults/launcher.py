"""Runs `moodwire` with traps laid in it, so that the product itself carries no test hooks.

    python -m benchmarks.faults.launcher TRAP_FILE MUTATION worker ...

A trap is set by writing "STEP SIGNAL" to the file. The process signals itself at that step, once.
"""

import asyncio
import copy
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchmarks.faults.posts import POISON
from moodwire.cli.app import main
from moodwire.stream.batch import Batch
from moodwire.stream.driver.consumer import FetchThread
from moodwire.stream.handler import Handler
from moodwire.stream.producer import Output, Producer
from moodwire.stream.step import Raw, Step
from moodwire.stream.totals.layout import Mark
from moodwire.stream.totals.ledger import Entry, Ledger

# Long enough for Faust to commit whatever has been acknowledged.
LINGER_SECONDS = 1.5
# The same on the busiest machine, for the mutation that loses posts only by such a commit.
EARLY_ACK_LINGER_SECONDS = 6


def around(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a method with a function that takes the bound original first, and then `self`."""
    original = getattr(owner, name)
    return lambda new: setattr(
        owner, name, lambda self, *rest: new(original.__get__(self), self, *rest)
    )


def lay_traps(trap: Path, linger: float) -> None:
    def is_set(step: str) -> bool:
        return trap.exists() and trap.read_text().startswith(f"{step} ")

    async def reach(step: str) -> None:
        if is_set(step):
            name = trap.read_text().split()[1]
            trap.unlink()
            await asyncio.sleep(linger)
            os.kill(os.getpid(), signal.Signals[name])

    @around(Handler, "handle")
    async def _handle(handle: Any, _: Handler, batch: Batch) -> Any:
        await reach("fetched")
        return await handle(batch)

    @around(Producer, "send")
    async def _send(send: Any, _: Producer, outputs: list[Output]) -> None:
        first = outputs[0] if outputs else Output("dead", [], [])
        if first.topic == "scored" and len(first.keys) > 1:
            await reach("scored")
            if is_set("half_produced"):
                await send([first._replace(keys=first.keys[1::2], values=first.values[1::2])])
                await reach("half_produced")
        await send(outputs)
        if first.topic == "regions":
            await reach("published")

    @around(Ledger, "add")
    async def _add(add: Any, _: Ledger, entry: Entry) -> Any:
        if entry.live and entry.minutes:
            await reach("produced")
        added = await add(entry)
        if entry.minutes:
            await reach("counted" if entry.live else "rebuilding")
        return added

    @around(FetchThread, "_commit")
    async def _commit(commit: Any, _: FetchThread, offsets: Any) -> Any:
        await reach("acknowledged")
        return await commit(offsets)

    @around(Step, "run")
    def _run(run: Any, _: Step, records: list[Raw], *partition: int) -> Any:
        """No input is known to make scoring fail, so one is made to."""
        if any(record.value == POISON for record in records):
            raise RuntimeError("The drill's poison.")
        return run(records, *partition)


def remove_the_mark() -> None:
    """Workers trust their offsets, and Redis adds whatever it is sent."""

    @around(Handler, "_rebuild_until")
    async def _trust(_: Any, __: Handler, wanted: dict[int, Mark]) -> dict[int, Mark]:
        return wanted

    @around(Ledger, "add")
    async def _add(add: Any, ledger: Ledger, entry: Entry) -> Any:
        marks = await ledger.marks()
        moves = [replace(m, start=marks.get(m.partition, Mark()).offset) for m in entry.moves]
        return await add(replace(entry, moves=moves))


def acknowledge_early() -> None:
    """A batch is acknowledged as it arrives, and handled afterwards."""
    handling = set()

    @around(Handler, "handle")
    async def _handle(handle: Any, _: Handler, batch: Batch) -> dict[int, Mark]:
        handling.add(asyncio.create_task(handle(copy.copy(batch))))
        return {each.partition: Mark(each.end, each.start.summary) for each in batch.stretches}


if __name__ == "__main__":
    _, trap_file, mutation, *sys.argv[1:] = sys.argv
    linger = EARLY_ACK_LINGER_SECONDS if mutation == "early-ack" else LINGER_SECONDS
    lay_traps(Path(trap_file), linger)
    {"none": lambda: None, "no-mark": remove_the_mark, "early-ack": acknowledge_early}[mutation]()
    main()
