"""One Apache Kafka node and one Redis, on loopback, with their data in a folder."""

import asyncio
import base64
import socket
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from moodwire.cli.local import programs
from moodwire.cli.local.process import Child, free_ports
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import IN_MEMORY, Connection

# The quick compiler and the plainest collector halve the start, and suffice for one machine.
JVM_FLAGS = (
    "-Xms128m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)

ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(16 << 20),
    "log.segment.delete.delay.ms": "0",
    # Groups hold how far each file has been fed, which should outlast the usual week.
    "offsets.retention.minutes": str(10 * 365 * 24 * 60),
    # After a crash, the node waits this long for its former self to be declared dead.
    "broker.session.timeout.ms": "6000",
    "broker.heartbeat.interval.ms": "500",
}


class Server:
    """`start` returns at once, so that servers warm up side by side; `wait` until it answers.

    A stopped server can be started again, on the same port and data. The process inherits the
    descriptors in `hold`, and with them any lock on its folder.
    """

    child: Child

    def __init__(self, folder: Path, hold: Sequence[int] = ()) -> None:
        self.folder = folder.absolute()
        self.hold = hold
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port, self.spare_port = free_ports(2)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.child.stop()

    def wait(self) -> None:
        self.child.wait_until(self._answers)

    def _answers(self) -> bool:
        try:
            socket.create_connection(("127.0.0.1", self.port)).close()
            self._check()
        except (OSError, MoodwireError):
            return False
        return True

    def _check(self) -> None:
        raise NotImplementedError

    def _run(self, name: str, command: Sequence[str | Path]) -> None:
        log = self.folder / "server.log"
        self.child = Child(name, command, log, cwd=self.folder, pass_fds=self.hold)


class Redis(Server):
    """`arguments` are further settings, as `redis-server` takes them."""

    def __init__(
        self, folder: Path, hold: Sequence[int] = (), arguments: Sequence[str | Path] = ()
    ):
        super().__init__(folder, hold)
        self.arguments = arguments

    @property
    def address(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def start(self) -> None:
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--appendonly", "yes"]
        self._run("Redis", [programs.redis_server(), *settings, "--save", "", *self.arguments])

    def _check(self) -> None:
        Connection(redis=self.address).check_redis()


class Kafka(Server):
    """`settings` are further broker settings, and `listeners` further ports by protocol.

    Nodes that are to form one cluster must be given the same `cluster` id before they start.
    """

    def __init__(
        self,
        folder: Path,
        hold: Sequence[int] = (),
        settings: Mapping[str, str] = {},
        listeners: Mapping[str, int] = {},
    ):
        super().__init__(folder, hold)
        self.settings = settings
        self.listeners = listeners
        self.cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def start(self) -> None:
        ports = {"PLAINTEXT": self.port, **self.listeners}
        advertised = ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())
        settings = {
            **ONE_NODE,
            "listeners": f"{advertised},CONTROLLER://127.0.0.1:{self.spare_port}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ports)]
            ),
            "controller.quorum.voters": f"1@127.0.0.1:{self.spare_port}",
            **self.settings,
        }
        lines = (f"{name}={value}\n" for name, value in settings.items())
        (self.folder / "server.properties").write_text("".join(lines))
        jars = programs.kafka_jars()
        java: list[str | Path] = [programs.java(), *JVM_FLAGS, "-cp", jars / "*"]
        if not (self.folder / "data" / "meta.properties").exists():
            self._format(java)
        self._run("Kafka", [*java, "kafka.Kafka", "server.properties"])

    def _format(self, java: list[str | Path]) -> None:
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={self.cluster}"]
        self._run("Kafka's storage tool", [*java, *tool, "--config", "server.properties"])
        with self.child:
            if self.child.process.wait():
                self.child.check()

    def _check(self) -> None:
        asyncio.run(Connection(kafka=self.address).check_kafka())


@contextmanager
def memory_kafka() -> Iterator[str]:
    """The address of librdkafka's in-memory cluster, which lives inside this process."""
    from confluent_kafka import Producer

    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = owner.list_topics(timeout=30).brokers.values()
    yield f"{IN_MEMORY}{broker.host}:{broker.port}"
    del owner
