"""Scores a file's records in batches, on every core, and writes them in order."""

import os
import sys
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, cast

import msgspec

from moodwire.cli.score_output import Output
from moodwire.cli.terminal import safe
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileRecord
from moodwire.stream.step import Step

_BATCH_ROWS = 2048
_BATCH_BYTES = 4 * 1024 * 1024
# The kernels run outside the GIL and the rest inside it, so further threads would only wait.
_MOST_THREADS = 4


class _Row(msgspec.Struct, gc=False):
    """`offset` counts records, so that a title or an empty row changes no post's default id."""

    offset: int
    value: bytes
    record: FileRecord
    timestamp: int = -1


class _Done(msgspec.Struct):
    output: bytes
    scored: int
    faults: list[tuple[int, str]]


class Batches:
    def __init__(self, step: Step, output: Output, title: str, *, explain: bool) -> None:
        self.scored = self.bad = 0
        self._step, self._output, self._title, self._explain = step, output, title, explain
        cores = _cores()
        # One thread more than cores, since at any time one of them may be waiting for the GIL.
        self._threads = 1 if cores == 1 else min(cores + 1, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads)
        self._rows: list[_Row] = []
        self._running: deque[Future[_Done]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def run(self, records: Iterable[FileRecord]) -> None:
        _write(self._output.opening())
        rows, size = self._rows, 0
        # An explanation scores its text once for each word.
        most = _BATCH_ROWS // 32 if self._explain else _BATCH_ROWS
        try:
            for number, record in enumerate(records, 1):
                rows.append(_Row(number, record.raw, record))
                size += len(record.raw)
                if len(rows) >= most or size > _BATCH_BYTES:
                    self._submit()
                    size = 0
        except MoodwireError:
            self.flush()  # What came before the damage still counts.
            raise
        self.flush()
        if self.bad:
            _report(f"{self.scored:,} scored, {self.bad:,} could not be read.")
        elif not self.scored:
            _report(f"{self._title} holds no posts.")

    def flush(self) -> None:
        """Finish all that has been read."""
        while self._running:
            self._finish(self._running.popleft().result())
        if self._rows:
            self._finish(self._score(self._take()))

    def _submit(self) -> None:
        if self._threads == 1:
            return self.flush()
        self._running.append(self._pool.submit(self._score, self._take()))
        if len(self._running) > self._threads:
            self._finish(self._running.popleft().result())
        return None

    def _take(self) -> list[_Row]:
        rows = self._rows.copy()
        self._rows.clear()
        return rows

    def _score(self, rows: list[_Row]) -> _Done:
        results, bundle = self._step.run(rows), self._step.bundle
        explanations = None
        if self._explain:
            explanations = [bundle.explain(p.text) if p.probs else None for p in results.scored]
        cells = [row.record.cells for row in cast("list[_Row]", results.sources)]
        bad = [(rows[dead.origin.offset - rows[0].offset].record, dead) for dead in results.dead]
        return _Done(
            self._output.render(results.scored, cells, explanations),
            len(results.scored),
            [(record.line, record.explain(dead.reason)) for record, dead in bad],
        )

    def _finish(self, done: _Done) -> None:
        _write(done.output)
        self.scored += done.scored
        self.bad += len(done.faults)
        for line, reason in done.faults:
            _report(f"{self._title}, line {line}: {reason}")


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _report(message: str) -> None:
    print(f"moodwire: {safe(message)}", file=sys.stderr)
