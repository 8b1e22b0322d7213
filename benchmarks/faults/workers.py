"""The workers under test, restarted when they end, as a service manager would."""

import os
import signal
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil

from benchmarks.faults.cluster import Failure, until
from moodwire.cli.local.process import Child, free_ports

STOP_SECONDS = 10


class Worker:
    def __init__(self, folder: Path, number: int, mutation: str, env: dict[str, str]) -> None:
        (self.port,) = free_ports(1)
        self.log, self.trap = folder / f"worker-{number}.log", folder / f"worker-{number}.trap"
        launcher = [sys.executable, "-m", "benchmarks.faults.launcher", str(self.trap), mutation]
        command = [*launcher, "worker", "--port", str(self.port)]
        self.child = Child("A worker", command, self.log, env=env, cwd=Path(__file__).parents[2])
        self.process = self.child.process

    def health(self) -> int | None:
        try:
            with urlopen(f"http://127.0.0.1:{self.port}/health", timeout=2) as response:
                return int(response.status)
        except HTTPError as error:
            return error.code
        except OSError:
            return None

    def halted(self) -> bool:
        """Whether it is dead or frozen."""
        ended = self.process.poll() is not None
        return ended or psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED


class Workers:
    """`exits` has the last words of each worker that ended by itself."""

    def __init__(self, folder: Path, mutation: str, env: dict[str, str]) -> None:
        self.running: list[Worker] = []
        self.exits: list[str] = []
        self.longest_stop = 0.0
        self._folder, self._mutation, self._env = folder, mutation, env
        self._heard: dict[Path, int] = {}

    def start(self, count: int = 1) -> None:
        for _ in range(count):
            self.running.append(Worker(self._folder, len(self._heard), self._mutation, self._env))
            self._heard[self.running[-1].log] = 0

    def stop(self, *workers: Worker) -> None:
        """With SIGTERM, which must end each of them well, and in time."""
        # One that is still loading has nothing to drain, and the signal itself ends it.
        until("the workers to load", lambda: all(worker.health() for worker in workers))
        started = time.monotonic()
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.child.stop()
            self.running.remove(worker)
            seconds, status = time.monotonic() - started, worker.process.returncode
            self.longest_stop = max(self.longest_stop, seconds)
            if status or seconds > STOP_SECONDS:
                raise Failure(
                    f"After SIGTERM, a worker took {seconds:.1f} s, with status {status}."
                )

    def signal(self, number: signal.Signals) -> None:
        for worker in self.running:
            os.kill(worker.process.pid, number)

    def health(self) -> set[int | None]:
        """Their answers, where None is that of one still loading. Restarts those that ended."""
        for worker in [each for each in self.running if each.process.poll() is not None]:
            if worker.process.returncode != -signal.SIGKILL:
                self.exits.append(worker.log.read_text().strip().rpartition("\n")[2])
            worker.child.stop()
            self.running.remove(worker)
            self.start()
        return {worker.health() for worker in self.running}

    def news(self) -> str:
        """The whole lines that the workers have logged since the last call."""
        said = b""
        for log, heard in self._heard.items():
            lines = log.read_bytes()[heard:]
            said += lines[: (length := lines.rfind(b"\n") + 1)]
            self._heard[log] += length
        return said.decode(errors="replace")

    def close(self) -> None:
        for worker in self.running:
            worker.child.stop(grace=0)
