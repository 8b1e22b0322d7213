"""Reading labelled files, for `evaluate`, `train`, `correct` and the gate."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from moodwire.cli.terminal import BAD_ROWS, BAD_ROWS_NAMED, progress, safe
from moodwire.models.errors import MoodwireError
from moodwire.models.sentiment import Class
from moodwire.stream.files import (
    BadRow,
    FileOptions,
    InputFile,
    LabelledPost,
    LabelOptions,
    labelled_posts,
)
from moodwire.stream.posts import Post

log = logging.getLogger(__name__)


@dataclass
class LabelledFiles:
    """Reports each bad row with its line, counts it in `bad`, and goes on."""

    options: FileOptions
    labels: LabelOptions
    bad: int = 0

    def rows(self, path: Path) -> Iterator[LabelledPost]:
        with InputFile(path, self.options) as file, progress(file):
            for row in labelled_posts(file, self.labels):
                if isinstance(row, BadRow):
                    self._report(path, row.line, row.reason)
                else:
                    yield row

    def labelled(self, path: Path) -> list[tuple[Post, Class]]:
        """For a file in which every post should have a label."""
        rows = list(self.rows(path))
        found = [(row.post, row.label) for row in rows if row.label]
        if not found:
            raise MoodwireError(
                f"{path} has no labelled posts. If it has labels, name their column or field with "
                "--label-field."
            )
        for row in rows:
            if not row.label:
                self._report(path, row.line, "The post has no label.")
        return found

    def status(self) -> int:
        """The exit status."""
        if self.bad:
            log.warning("Rows left out: %d.", self.bad)
        return BAD_ROWS if self.bad else 0

    def _report(self, path: Path, line: int, reason: str) -> None:
        self.bad += 1
        if self.bad <= BAD_ROWS_NAMED:
            log.warning("%s", safe(f"{path}, line {line}: {reason}"))
