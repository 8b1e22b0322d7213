"""What `up` keeps under the home folder: the local servers, and temporary workspaces."""

import fcntl
import itertools
import logging
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

import msgspec
import redis
from confluent_kafka.admin import AdminClient

from moodwire.cli.local.servers import Kafka, Redis, Server, memory_kafka
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import CONNECT_SECONDS, Addresses, Connection
from moodwire.stream.workspace import Topic, Workspace

MEMORY = "memory"
# The file that marks a workspace's folder as temporary. Its `up` holds a lock on it.
TEMPORARY = "temporary"
# This one is there for as long as the servers may hold some of the workspace.
IN_USE = "in-use"

log = logging.getLogger(__name__)


@contextmanager
def temporary_workspace(home: Path) -> Iterator[Workspace]:
    """A workspace that shares no topic, key or model with any other."""
    workspace = Workspace(workspace=f"tmp-{secrets.token_hex(4)}", home=home)
    workspace.folder.mkdir(parents=True)
    with _locked(workspace.folder / "lock"):
        # Locked before it is named, or another `up` could take it for abandoned.
        (workspace.folder / "lock").rename(workspace.folder / TEMPORARY)
        try:
            yield workspace
        finally:
            if not (workspace.folder / IN_USE).exists():
                shutil.rmtree(workspace.folder, ignore_errors=True)


@contextmanager
def tidied(workspace: Workspace, connection: Connection, *, temporary: bool) -> Iterator[None]:
    """Clears the servers of temporary workspaces: those of killed runs now, and ours at the end."""
    for marker in workspace.home.glob(f"workspaces/tmp-*/{TEMPORARY}"):
        with suppress(FileNotFoundError), _locked(marker) as lock:
            abandoned = Workspace(workspace=marker.parent.name, home=workspace.home)
            if lock is not None and _erase(abandoned, connection):
                shutil.rmtree(abandoned.folder, ignore_errors=True)
    workspace.folder.mkdir(parents=True, exist_ok=True)
    if temporary:
        (workspace.folder / IN_USE).touch()
    try:
        yield
    finally:
        if temporary:
            _erase(workspace, connection)


@contextmanager
def servers(asked: Connection, workspace: Workspace, *, temporary: bool) -> Iterator[Connection]:
    """Starts whichever of Kafka and Redis the user has not named."""
    if asked.kafka not in (None, MEMORY) and asked.redis:
        yield asked.reach(workspace.home)
        return
    if not asked.kafka and asked.security_protocol != "PLAINTEXT":
        raise MoodwireError("TLS and SASL settings are for your own brokers: name them in --kafka.")
    if not asked.redis and asked.redis_password:
        raise MoodwireError("A Redis password is for your own server: name it in --redis.")
    with ExitStack() as stack:
        folder = workspace.home / "servers"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        owner = stack.enter_context(_locked(folder / "owner.lock")) is not None
        if not owner and not temporary:
            raise MoodwireError(
                f"Another `moodwire up` is running in {workspace.home}. Send it more with "
                "`moodwire feed`, stop it, or give this one another --home."
            )
        if not owner:
            log.info("Another `moodwire up` is running here, so this one gets servers of its own")
            folder = workspace.folder / "servers"
            folder.mkdir(mode=0o700)
        # The servers inherit this lock, so those of a killed `up` have ended before ours start.
        hold = [stack.enter_context(_awaited(folder / "data.lock"))]
        started: list[Server] = []
        local = Addresses(kafka=None, redis=None)
        if not asked.redis:
            started.append(cache := stack.enter_context(Redis(folder / "redis", hold)))
            local = msgspec.structs.replace(local, redis=cache.address)
        if asked.kafka == MEMORY:
            local = msgspec.structs.replace(local, kafka=stack.enter_context(memory_kafka()))
        elif not asked.kafka:
            log.info("Starting Kafka")
            started.append(broker := stack.enter_context(Kafka(folder / "kafka", hold)))
            local = msgspec.structs.replace(local, kafka=broker.address)
        for server in started:
            server.wait()
        if owner:
            path = Addresses.path(workspace.home)
            stack.callback(path.unlink, missing_ok=True)
            (folder / path.name).write_bytes(msgspec.json.encode(local))
            (folder / path.name).replace(path)
        found = replace(asked, kafka=local.kafka or asked.kafka, redis=local.redis or asked.redis)
        yield found.reach(workspace.home)


def _erase(workspace: Workspace, connection: Connection) -> bool:
    """Whether the servers answered. If they did not, a later run tries again."""
    try:
        with connection.redis_client() as client:
            keys = client.scan_iter(workspace.key("*"), count=10_000)
            while batch := list(itertools.islice(keys, 1000)):
                client.unlink(*batch)
    except redis.RedisError:
        return False
    admin = AdminClient(connection.confluent_options() | {"log_level": 0})
    topics = [workspace.topic(kind) for kind in get_args(Topic)]
    answers = [
        *admin.delete_consumer_groups([workspace.group], request_timeout=CONNECT_SECONDS).values(),
        *admin.delete_topics(topics, request_timeout=CONNECT_SECONDS).values(),
    ]
    errors = [error.args[0] for answer in answers if (error := answer.exception())]
    if any(error.code() == error._TIMED_OUT for error in errors):
        return False
    (workspace.folder / IN_USE).unlink(missing_ok=True)
    return True


@contextmanager
def _locked(path: Path) -> Iterator[int | None]:
    """The descriptor of a lock on the file, or None if another process holds it."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        held: int | None = descriptor
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            held = None
        yield held
    finally:
        os.close(descriptor)


@contextmanager
def _awaited(path: Path) -> Iterator[int]:
    for _ in range(600):
        with _locked(path) as descriptor:
            if descriptor is not None:
                yield descriptor
                return
        time.sleep(0.1)
    raise MoodwireError(f"The servers of an earlier run still hold {path}. Stop them first.")
