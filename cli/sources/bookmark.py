"""A copy of a file's position in the home folder, since Kafka forgets offsets after a week."""

import logging
from pathlib import Path
from typing import Literal

import msgspec

from moodwire.cli.sources.record import Position
from moodwire.models.errors import MoodwireError

log = logging.getLogger(__name__)


class _Stored(msgspec.Struct, frozen=True):
    incarnation: str
    position: Position
    v: Literal[1] = 1


class Bookmark:
    """`incarnation` is the raw topic's id. What an earlier topic was fed does not count."""

    def __init__(self, path: Path, incarnation: str) -> None:
        self._path, self._incarnation, self._warned = path, incarnation, False

    def read(self) -> Position:
        try:
            stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return Position()
        except (OSError, msgspec.DecodeError) as error:
            raise MoodwireError(
                f"Cannot tell from {self._path} how far the source was fed: {error}. "
                "Delete that file to feed the source from its start."
            ) from None
        return stored.position if stored.incarnation == self._incarnation else Position()

    def write(self, position: Position) -> None:
        partial = self._path.with_suffix(".partial")
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(msgspec.json.encode(_Stored(self._incarnation, position)))
            partial.replace(self._path)
        except OSError as error:
            if not self._warned:
                log.warning("Only Kafka will remember how far this source was fed: %s", error)
            self._warned = True
