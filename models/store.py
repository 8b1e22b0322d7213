"""The model store: a workspace's bundles, and which of them serves.

    bundles/VERSION.bundle   immutable, and written whole before anything names it
    line.json                the versions that have served, in order; the last one serves
    pin.json                 if present, the version that serves whatever the line says
    changes.json             when and how the serving version changed
    refit.json               the verdict on the last refit
    attempt.json             the verdict on the last refit that was not skipped

There are no locks, since object stores have none. Each file is replaced in one step, and trainers
never write the pin, so the worst that a race does is pick one of two bundles that passed the gate.
"""

import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

import fsspec
import msgspec
from fsspec.implementations.local import LocalFileSystem

from moodwire.models import STARTER, load
from moodwire.models.archive import read_manifest
from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.manifest import Manifest

_VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_ABANDONED_SECONDS = 3600
_CHANGES_KEPT = 100

How = Literal["publish", "use", "rollback"]


class Change(msgspec.Struct, frozen=True):
    time: datetime
    version: str | None
    how: How


class _Changes(msgspec.Struct, frozen=True):
    changes: list[Change] = []
    v: Literal[1] = 1


class _Line(msgspec.Struct, frozen=True):
    """None stands for the starter, which also precedes every line."""

    versions: list[str | None] = []
    v: Literal[1] = 1


class _Pin(msgspec.Struct, frozen=True):
    version: str | None
    v: Literal[1] = 1


class _Refit(msgspec.Struct, frozen=True):
    verdict: dict[str, Any]
    v: Literal[1] = 1


_State = TypeVar("_State", _Changes, _Line, _Pin, _Refit)


class Store:
    """Bundles in a folder or at an fsspec URL. Wherever a version is None, it means the starter.

    With no number to `keep`, nothing is removed.
    """

    def __init__(self, url: str, keep: int | None = None) -> None:
        try:
            self._files, self._root = fsspec.url_to_fs(url)
        except Exception as error:  # Some file systems connect here.
            raise MoodwireError(f"Cannot open the model store: {error}") from error
        self._keep = keep

    def serving(self) -> str | None:
        pin = self._read("pin.json", _Pin)
        return pin.version if pin else (self._line() or [None])[-1]

    def pinned(self) -> bool:
        return self._read("pin.json", _Pin) is not None

    def load(self, version: str | None) -> Bundle:
        if version is None:
            return load()
        with self._reading(version) as file:
            return Bundle.from_bytes(file.read())

    def load_serving(self) -> Bundle:
        return self.load(self.serving())

    def manifest(self, version: str | None) -> Manifest:
        with STARTER.open("rb") if version is None else self._reading(version) as file:
            return read_manifest(file)

    def base(self, version: str | None) -> str | None:
        """Where the refits that led to a version began.

        A bundle is its own base if no gate judged it, or if it was copied here without its base.
        """
        gate = self.manifest(version).gate if version else None
        base = gate.get("base", version) if gate else version
        return base if base is None or base in self._stored() else version

    def history(self) -> list[Manifest]:
        """The manifests of the stored bundles, newest first. An unreadable bundle is left out."""
        manifests = []
        for version in self._stored():
            with suppress(_UnusableError):
                manifests.append(self.manifest(version))
        return sorted(manifests, key=lambda manifest: manifest.created, reverse=True)

    def add(self, bundle: Bundle) -> None:
        """Store a bundle without serving it."""
        self._write(self._name(bundle.version), bundle.to_bytes())

    def publish(self, bundle: Bundle) -> None:
        """Store a bundle and serve it, unless another is pinned."""
        self.add(bundle)
        with self._changing("publish"):
            retired = self._extend(bundle.version)
        if self._keep:
            self._prune(retired)

    def use(self, version: str | None, *, pin: bool = True) -> None:
        """Serve a stored bundle. While it is pinned, no trainer replaces it."""
        self.load(version)  # refuse a damaged bundle here, where someone is watching
        with self._changing("use"):
            if pin:
                self._write("pin.json", msgspec.json.encode(_Pin(version)))
            self._extend(version)
            if not pin:
                self._remove("pin.json")

    def rollback(self) -> str | None:
        """Serve the version that served before this one, and return it. A pin moves with it."""
        serving, line = self.serving(), self._line()
        while line and line[-1] == serving:
            line.pop()
        previous = line[-1] if line else None
        if previous == serving:
            raise MoodwireError("There is nothing to roll back: only the starter has served.")
        self.load(previous)
        with self._changing("rollback"):
            if self.pinned():
                self._write("pin.json", msgspec.json.encode(_Pin(previous)))
            self._write("line.json", msgspec.json.encode(_Line(line)))
        return previous

    def changes(self) -> list[Change]:
        """The latest changes of the serving version, oldest first."""
        with suppress(_UnusableError):
            return (self._read("changes.json", _Changes) or _Changes()).changes
        return []

    def last_refit(self, *, attempted: bool = False) -> dict[str, Any] | None:
        """With `attempted`, refits that were skipped do not count."""
        refit = self._read("attempt.json" if attempted else "refit.json", _Refit)
        return refit.verdict if refit else None

    def record_refit(self, verdict: dict[str, Any]) -> None:
        stored = msgspec.json.encode(_Refit(verdict))
        if verdict["outcome"] != "skipped":
            self._write("attempt.json", stored)
        self._write("refit.json", stored)

    @contextmanager
    def _changing(self, how: How) -> Iterator[None]:
        before = self._serving_if_known()
        yield
        if (after := self._serving_if_known()) and after != before:
            changes = [*self.changes(), Change(datetime.now(UTC), after[0], how)]
            self._write("changes.json", msgspec.json.encode(_Changes(changes[-_CHANGES_KEPT:])))

    def _serving_if_known(self) -> tuple[str | None] | None:
        with suppress(_UnusableError):
            return (self.serving(),)
        return None

    def _line(self) -> list[str | None]:
        return (self._read("line.json", _Line) or _Line()).versions

    def _extend(self, version: str | None) -> list[str | None]:
        """Put a version last in the line. Returns those that fall off its start."""
        try:
            line = [each for each in self._line() if each != version]
        except _UnusableError:
            line = []
        line.append(version)
        first = -self._keep if self._keep else 0
        self._write("line.json", msgspec.json.encode(_Line(line[first:])))
        return line[:first]

    def _prune(self, retired: list[str | None]) -> None:
        """Remove what has left the line, and old strays. A new stray may be about to serve."""
        settled = time.time() - _ABANDONED_SECONDS
        old = [m.version for m in self.history()[self._keep :] if m.created.timestamp() < settled]
        kept = {self.serving(), *self._line()}
        for version in list(kept):
            with suppress(_UnusableError):
                kept.add(self.base(version))
        for version in {*retired, *old} - kept:
            if version:
                self._remove(self._name(version))
        for name in self._list("partial"):
            started = name.partition("-")[0]
            if started.isdigit() and int(started) < settled:
                self._remove(f"partial/{name}")

    def _stored(self) -> list[str]:
        names = [name.rpartition(".") for name in self._list("bundles")]
        return [
            stem for stem, _, suffix in names if suffix == "bundle" and _VERSION.fullmatch(stem)
        ]

    def _name(self, version: str) -> str:
        if not _VERSION.fullmatch(version):
            raise MoodwireError(f"{version!r} is not a version. `moodwire models list` shows them.")
        return f"bundles/{version}.bundle"

    @contextmanager
    def _reading(self, version: str) -> Iterator[Any]:
        path = f"{self._root}/{self._name(version)}"
        with self._reaching():
            try:
                with self._files.open(path, "rb") as file:
                    yield file
            except FileNotFoundError:
                raise _UnusableError(
                    f"The store at {self._root} has no bundle {version}. "
                    "`moodwire models list` shows those that it has."
                ) from None
            except MoodwireError as error:
                raise _UnusableError(f"{path}: {error}") from error

    def _read(self, name: str, kind: type[_State]) -> _State | None:
        path = f"{self._root}/{name}"
        with self._reaching():
            try:
                return msgspec.json.decode(self._files.cat_file(path), type=kind)
            except FileNotFoundError:
                return None
            except msgspec.DecodeError as error:
                raise _UnusableError(
                    f"{path} is damaged ({error}). `moodwire models use VERSION` writes it anew."
                ) from error

    def _write(self, name: str, data: bytes) -> None:
        partial = f"{self._root}/partial/{int(time.time())}-{uuid.uuid4().hex}"
        with self._reaching():
            for folder in ("partial", "bundles"):
                self._files.makedirs(f"{self._root}/{folder}", exist_ok=True)
            with self._files.open(partial, "wb") as file:
                file.write(data)
                if isinstance(self._files, LocalFileSystem):
                    file.flush()
                    os.fsync(file.fileno())
            self._files.mv(partial, f"{self._root}/{name}")

    def _remove(self, name: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._files.rm_file(f"{self._root}/{name}")

    def _list(self, folder: str) -> list[str]:
        with self._reaching(), suppress(FileNotFoundError):
            self._files.invalidate_cache()
            paths = self._files.ls(f"{self._root}/{folder}", detail=False)
            return [path.rpartition("/")[2] for path in paths]
        return []

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except MoodwireError:
            raise
        except Exception as error:  # Each file system's client has error classes of its own.
            raise MoodwireError(f"Cannot use the model store at {self._root}: {error}") from error


class _UnusableError(MoodwireError):
    """A file is missing or damaged. An outage is not this error, so it never leads to pruning."""
