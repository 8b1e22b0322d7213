import os
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from moodwire.cli.local.process import MOODWIRE, Child
from moodwire.cli.local.servers import Kafka, Redis
from moodwire.cli.options import PREFIX, variables
from moodwire.stream.connection import Connection
from moodwire.stream.workspace import Workspace


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="replay the captured streams in this folder")


@pytest.fixture(autouse=True, scope="session")
def _own_settings(tmp_path_factory):
    """No test reads the developer's settings or touches their home folder."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(PREFIX)]:
            patch.delenv(name)
        patch.setenv(f"{PREFIX}HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv(f"{PREFIX}TRAINER_NICE", "0")
        # Tests start many commands, each of which would otherwise compile its libraries anew.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """The connection to a real Kafka and a real Redis, which all tests share."""
    folder = tmp_path_factory.mktemp("servers")
    with Redis(folder / "redis") as redis, Kafka(folder / "kafka") as kafka:
        redis.wait()
        kafka.wait()
        yield Connection(kafka=kafka.address, redis=redis.address)
        kafka.child.stop(grace=0)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(workspace=f"test-{uuid.uuid4().hex[:12]}", home=tmp_path / "home")


@dataclass
class Command:
    """Runs `moodwire` as a user would. Keyword arguments are further variables."""

    env: dict
    children: list

    def run(self, *arguments, input=None, timeout=300, **env):
        return subprocess.run(
            [*MOODWIRE, *map(str, arguments)],
            env=os.environ | self.env | env,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def start(self, *arguments, log=None, patch=None, **env):
        """A child that is stopped when the test ends. `patch` is Python for it to run first."""
        script = f"{patch}\nfrom moodwire.cli.app import main\nmain()"
        program = (sys.executable, "-P", "-c", script) if patch else MOODWIRE
        command = [*program, *map(str, arguments)]
        self.children.append(Child("moodwire", command, log, env=os.environ | self.env | env))
        return self.children[-1]


@pytest.fixture
def offline(workspace):
    """The command in this test's workspace, with no servers."""
    workspace.folder.mkdir(parents=True, exist_ok=True)
    command = Command(variables(workspace), [])
    yield command
    for child in command.children:
        child.stop()


@pytest.fixture
def moodwire(servers, offline):
    """The command in this test's workspace, on the shared servers."""
    offline.env |= variables(servers)
    return offline


@pytest.fixture(scope="session")
def eventually():
    """Waits for a function to return something true, and returns that."""

    def wait(probe, seconds=120):
        deadline = time.monotonic() + seconds
        while not (found := probe()):
            assert time.monotonic() < deadline, f"still false after {seconds} s"
            time.sleep(0.1)
        return found

    return wait
