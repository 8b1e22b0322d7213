"""What the benchmarks on real servers share: posts, servers, services and the command line."""

import argparse
import json
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import psutil
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from moodwire.cli.local.process import MOODWIRE, Child, interrupted_by_signals
from moodwire.cli.local.servers import Kafka, Redis
from moodwire.cli.options import PREFIX, variables
from moodwire.cli.pipeline.services import is_healthy
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.files import read_records
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Post
from moodwire.stream.settings import TopicSettings
from moodwire.stream.totals.layout import key
from moodwire.stream.workspace import Topic, Workspace

PARTITIONS = TopicSettings().partitions


@dataclass(frozen=True)
class Load:
    records: list[bytes]
    posts: int


def read_load(files: Iterable[Path], most: int) -> Load:
    """The records that hold posts. Deletions and notices cost far less, and are left out."""
    reader, records, posts = PayloadReader(), [], 0
    for record in (record for path in files for record in read_records(path)):
        if found := sum(isinstance(item, Post) for item in reader.read(record.raw)):
            records.append(record.raw)
            if (posts := posts + found) >= most:
                break
    if not posts:
        raise MoodwireError("These files hold no posts.")
    return Load(records, posts)


def posts_in(records: Iterable[bytes]) -> list[Post]:
    items = chain.from_iterable(map(PayloadReader().read, records))
    return [item for item in items if isinstance(item, Post)]


@contextmanager
def local_servers(home: Path, broker: Mapping[str, str] = {}) -> Iterator[Connection]:
    with Redis(home / "redis") as redis, Kafka(home / "kafka", settings=broker) as kafka:
        redis.wait()
        kafka.wait()
        yield Connection(kafka=kafka.address, redis=redis.address)


@dataclass(frozen=True)
class Track:
    """What one pass runs on."""

    connection: Connection
    workspace: Workspace
    admin: AdminClient
    compression: str

    @classmethod
    def fresh(cls, connection: Connection, home: Path, compression: str = "lz4") -> "Track":
        """On a workspace of its own."""
        workspace = Workspace(workspace=f"bench-{uuid.uuid4().hex[:8]}", home=home)
        admin = AdminClient(connection.confluent_options() | {"log_level": 0})
        return cls(connection, workspace, admin, compression)

    def env(self) -> dict[str, str]:
        """For a process on this track, untouched by the caller's own settings."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        return env | variables(self.connection, self.workspace)

    def start(self, command: str, *arguments: object) -> Child:
        """A moodwire command on this track."""
        log = self.workspace.home / f"{command}-{uuid.uuid4().hex[:8]}.log"
        return Child(command, [*MOODWIRE, command, *map(str, arguments)], log, env=self.env())

    @contextmanager
    def worker(self, port: int, *arguments: object) -> Iterator[Child]:
        """One that has joined its group."""
        with self.start("worker", "--port", port, *arguments) as child:
            wait(child, until_healthy(port))
            yield child

    @property
    def raw(self) -> str:
        return self.workspace.topic("raw")

    @cached_property
    def redis(self) -> Any:
        return self.connection.redis_client()

    def read(self) -> int:
        """The raw records that have been counted."""
        return int(self.redis.hget(key(self.workspace, "summary"), "read") or 0)

    def next_batch(self) -> tuple[float, int]:
        """Waits for the count to rise. Returns the moment, and the count."""
        before, deadline = self.read(), time.perf_counter() + 60
        while (count := self.read()) == before:
            if time.perf_counter() > deadline:
                raise MoodwireError("The worker has counted nothing for a minute.")
            time.sleep(0.005)
        return time.perf_counter(), count

    def feed(self, records: list[bytes]) -> None:
        options = {"compression.type": self.compression, "linger.ms": 50}
        producer = Producer(self.connection.confluent_options() | options)
        for number, record in enumerate(records):
            producer.produce(self.raw, record, partition=number % PARTITIONS)
            if number % 10_000 == 9_999:
                producer.flush()
        producer.flush()

    def ends(self, kind: Topic) -> list[int]:
        """The end offset of each partition of the raw or the scored topic."""
        partitions = [TopicPartition(self.workspace.topic(kind), p) for p in range(PARTITIONS)]
        found = self.admin.list_offsets(dict.fromkeys(partitions, OffsetSpec.latest()))
        return [found[partition].result().offset for partition in partitions]

    def until_scored(self, posts: int) -> Iterator[None]:
        """Yields until this many posts are in the totals and on the scored topic."""
        workspace = self.workspace
        with self.connection.redis_client() as redis:
            while posts > int(
                redis.hget(key(workspace, "summary"), "scored")
                or redis.get(f"{workspace.workspace}:posts")
                or 0
            ):
                yield
        while posts > sum(self.ends("scored")):
            yield

    def until_published(self) -> Iterator[None]:
        with self.connection.redis_client() as redis:
            while redis.exists(key(self.workspace, "dirty")):
                yield


def failure_of(child: Child) -> MoodwireError:
    said = child.log.read_text()[-2000:] if child.log else ""
    return MoodwireError(f"{child.name} did not finish. It said:\n{said}")


def wait(child: Child, waiting: Iterator[None]) -> int:
    """Returns the most resident memory that was seen meanwhile."""
    process, peak, deadline = psutil.Process(child.process.pid), 0, time.monotonic() + 600
    for _ in waiting:
        if child.process.poll() is not None or time.monotonic() > deadline:
            raise failure_of(child)
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    return peak


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def redis_pid(redis: Any) -> int:
    return int(redis.info("server")["process_id"])


def fetch(port: int, path: str) -> bytes:
    with urlopen(f"http://127.0.0.1:{port}{path}", timeout=120) as response:
        return bytes(response.read())


def metric(port: int, name: str) -> list[float]:
    """The values of one of a worker's metrics. A counter's name has no `_total` here."""
    families = text_string_to_metric_families(fetch(port, "/metrics").decode())
    return [sample.value for sample in next(f for f in families if f.name == name).samples]


def until_healthy(port: int) -> Iterator[None]:
    while not is_healthy("127.0.0.1", port):
        time.sleep(0.1)
        yield


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    return parser


def run(
    parser: argparse.ArgumentParser, measure: Callable[[argparse.Namespace, Path], dict[str, Any]]
) -> None:
    """Measures in a temporary home and prints what was found. Any `failures` make the status 1."""
    options = parser.parse_args()
    try:
        with interrupted_by_signals(), tempfile.TemporaryDirectory() as home:
            found = measure(options, Path(home))
    except MoodwireError as error:
        sys.exit(str(error))
    print(json.dumps(found) if options.json else "\n".join(_outline(found)))
    sys.exit(bool(found.get("failures")))


def _outline(found: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in found.items():
        nested = isinstance(value, dict)
        yield f"{indent}{name.replace('_', ' ')}:{'' if nested else f' {value}'}"
        if nested:
            yield from _outline(value, indent + "  ")
