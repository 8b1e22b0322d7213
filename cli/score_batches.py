"""Scores a file's records in batches, on every core, and writes them in order."""

import gc
import sys
from collections import deque
from collections.abc import Iterable
from itertools import count
from typing import Self

import msgspec

from moodwire.cli.forks import Forks
from moodwire.cli.score_output import Cells, Renderer
from moodwire.cli.terminal import tell
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileRecord
from moodwire.stream.posts import Post
from moodwire.stream.regions import Locator
from moodwire.stream.step import Step

_BATCH_ROWS = 2048
_BATCH_BYTES = 4 * 1024 * 1024
# One process reads and writes for all the others, and cannot keep more of them busy.
_MOST_PROCESSES = 6

# The first record's number, each record's payload, and each one's cells.
_Job = tuple[int, list[bytes], Cells]
# The output, how many posts it holds, and for each fault, its place in the job and its reason.
_Answer = tuple[bytes, int, list[tuple[int, str]]]


class _Row(msgspec.Struct, gc=False):
    """`offset` counts records, so that a title or an empty row changes no post's default id."""

    offset: int
    value: bytes
    timestamp: int = -1


class Nowhere(Locator):
    """For texts and tables that name no place, and so need not wait for the gazetteer."""

    def __init__(self) -> None:
        pass

    def locate(self, post: Post) -> None:
        return None


class Batches:
    def __init__(
        self, step: Step, output: Renderer, title: str, *, explain: bool, cores: int
    ) -> None:
        self.scored = self.bad = 0
        self._step, self._output, self._title, self._explain = step, output, title, explain
        self._records: list[FileRecord] = []
        self._submitted: deque[list[FileRecord]] = deque()
        self._number = 1
        # Loads the kernels, or compiles them, once for all the processes.
        step.bundle.score(["a"])
        # All that is loaded lives to the end. The collector would walk it, and so copy its pages.
        gc.freeze()
        # One is spare, so that no core rests while a process waits for its turn.
        processes = min(cores + 1, _MOST_PROCESSES) if cores > 1 else 1
        self._forks = Forks(self._score, self._finish, processes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._forks.close()
        if kind is ChildProcessError:
            raise MoodwireError(
                f"A scoring process died after {self.scored:,} posts, perhaps for want of memory."
            ) from None

    def run(self, records: Iterable[FileRecord]) -> None:
        _write(self._output.opening())
        batch, size = self._records, 0
        # An explanation scores its text once for each word.
        most = _BATCH_ROWS // 32 if self._explain else _BATCH_ROWS
        try:
            for record in records:
                batch.append(record)
                size += len(record.raw)
                if len(batch) >= most or size > _BATCH_BYTES:
                    self._submit()
                    size = 0
        except MoodwireError:
            self.flush()  # What came before the damage still counts.
            raise
        self.flush()
        if self.bad:
            tell(f"{self.scored:,} scored, {self.bad:,} could not be read.")
        elif not self.scored:
            tell(f"{self._title} holds no posts.")

    def flush(self) -> None:
        """Finish all that has been read."""
        if self._records:
            self._submit()
        self._forks.flush()

    def _submit(self) -> None:
        first, records = self._number, self._records.copy()
        self._number += len(records)
        self._records.clear()
        self._submitted.append(records)
        self._forks.submit((first, [r.raw for r in records], [r.cells for r in records]))

    def _score(self, job: _Job) -> _Answer:
        first, raws, cells = job
        results, bundle = self._step.run(list(map(_Row, count(first), raws))), self._step.bundle
        explanations = None
        if self._explain:
            explanations = [bundle.explain(p.text) if p.probs else None for p in results.scored]
        cells = [cells[row.offset - first] for row in results.sources]
        return (
            self._output.render(results.scored, cells, explanations),
            len(results.scored),
            [(dead.origin.offset - first, dead.reason) for dead in results.dead],
        )

    def _finish(self, answer: _Answer) -> None:
        (output, scored, faults), records = answer, self._submitted.popleft()
        _write(output)
        self.scored += scored
        self.bad += len(faults)
        for at, reason in faults:
            tell(f"{self._title}, line {records[at].line}: {records[at].explain(reason)}")


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
