"""Finds Java, Redis and Kafka, or downloads them to the user's cache folder, without root."""

import asyncio
import logging
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

from moodwire.models.errors import MoodwireError

KAFKA_VERSION = "4.2.2"

log = logging.getLogger(__name__)


@cache
def java() -> Path:
    return _on_path("java", "-version", 17) or from_conda("openjdk 21.*", "lib/jvm/bin/java")


@cache
def redis_server() -> Path:
    return _on_path("redis-server", "--version", 7) or from_conda(
        "redis-server >=7", "bin/redis-server"
    )


def from_conda(spec: str, program: str) -> Path:
    """The path of `program` inside a conda-forge package, which is installed on first use."""
    package = spec.split()[0]
    prefix = _cache() / package
    with FileLock(_cache() / f"{package}.lock"):
        if not (prefix / "installed").exists():
            log.info("Downloading %s from conda-forge, once, to %s", package, prefix)
            try:
                asyncio.run(_install(spec, prefix))
            except Exception as error:  # rattler's errors share no base class.
                raise MoodwireError(
                    f"Cannot download {package} from conda-forge ({error}). Install a recent "
                    f"{Path(program).name} on the PATH, or use your own servers (--kafka and "
                    "--redis) or `docker compose up`."
                ) from error
            (prefix / "installed").touch()
    return prefix / program


def kafka_jars() -> Path:
    """The folder that holds Apache Kafka and its dependencies."""
    folder = _cache() / f"kafka-{KAFKA_VERSION}"
    with FileLock(_cache() / "kafka.lock"):
        if not folder.exists():
            log.info("Downloading Kafka %s from Maven Central, once, to %s", KAFKA_VERSION, folder)
            with tempfile.TemporaryDirectory(dir=_cache()) as scratch:
                try:
                    _download_kafka(Path(scratch)).rename(folder)
                except (OSError, RuntimeError, ValueError) as error:
                    raise MoodwireError(
                        f"Cannot download Kafka from Maven Central ({type(error).__name__}). Use "
                        "your own brokers with --kafka HOST:PORT, or `docker compose up`, or for "
                        "a first look --kafka memory."
                    ) from error
    return folder


def _cache() -> Path:
    return platformdirs.user_cache_path("moodwire", ensure_exists=True)


def _on_path(name: str, version_flag: str, oldest: int) -> Path | None:
    if not (found := shutil.which(name)):
        return None
    said = subprocess.run([found, version_flag], capture_output=True, text=True)
    major = re.search(r'(?:version "|v=)(\d+)', said.stdout + said.stderr)
    return Path(found) if major and int(major[1]) >= oldest else None


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=_cache() / "conda"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=_cache() / "conda", show_progress=False)


def _download_kafka(scratch: Path) -> Path:
    from jgo.maven import MavenContext
    from jgo.parse import Coordinate

    maven = MavenContext(repo_cache=scratch / "repository", timeout=60)
    wanted = [
        Coordinate("org.apache.kafka", "kafka_2.13", KAFKA_VERSION, scope="compile"),
        Coordinate("org.slf4j", "slf4j-simple", "1.7.36", scope="compile"),
    ]
    named, needed = maven.resolver.resolve([maven.create_dependency(each) for each in wanted])
    artifacts = [each.artifact for each in named + needed if each.scope in ("compile", "runtime")]
    jars = scratch / "jars"
    jars.mkdir()
    with ThreadPoolExecutor(4) as pool:
        for jar in pool.map(lambda artifact: artifact.resolve(), artifacts):
            jar.rename(jars / jar.name)
    return jars
