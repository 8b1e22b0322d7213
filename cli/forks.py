"""Runs one function on several cores, in forked processes that share all that is loaded."""

import marshal
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

# Plain values only: tuples, lists, strings, bytes and numbers.
Job = TypeVar("Job", bound=tuple[Any, ...])
Answer = TypeVar("Answer", bound=tuple[Any, ...])


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Forks(Generic[Job, Answer]):
    """Gives each job's answer to `finish`, in order. With a count of 1, nothing is forked.

    A process ends when its pipe closes, so none outlives a parent that is killed. The pools of
    the standard library leave theirs waiting for ever.
    """

    def __init__(
        self, work: Callable[[Job], Answer], finish: Callable[[Answer], None], count: int
    ) -> None:
        self._work, self._finish = work, finish
        self._idle: list[Connection] = []
        self._busy: deque[Connection] = deque()
        self._processes = []
        context = multiprocessing.get_context("fork")
        for _ in range(count if count > 1 else 0):
            ours, theirs = context.Pipe()
            self._idle.append(ours)
            self._processes.append(context.Process(target=self._serve, args=(theirs,)))
            self._processes[-1].start()
            theirs.close()

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()

    def submit(self, job: Job) -> None:
        """Waits while every process is busy."""
        if not self._processes:
            return self._finish(self._work(job))
        packed = marshal.dumps(job)
        oldest = None if self._idle else self._receive()
        self._busy.append(self._idle.pop())
        with self._alive():
            self._busy[-1].send_bytes(packed)
        return None if oldest is None else self._finish(oldest)

    def flush(self) -> None:
        while self._busy:
            self._finish(self._receive())

    def _receive(self) -> Answer:
        with self._alive():
            answer: Answer = marshal.loads(self._busy[0].recv_bytes())
        self._idle.append(self._busy.popleft())
        return answer

    def _serve(self, pipe: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for inherited in self._idle:
            inherited.close()
        with suppress(EOFError, OSError):
            while True:
                pipe.send_bytes(marshal.dumps(self._work(marshal.loads(pipe.recv_bytes()))))

    @contextmanager
    def _alive(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            raise ChildProcessError("A forked process died") from None
