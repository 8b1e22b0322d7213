"""How posts, messages and progress show on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moodwire.stream.files import InputFile
    from moodwire.stream.records import Scored

# The exit status after bad rows, and how many of them are named where not all are.
BAD_ROWS, BAD_ROWS_NAMED = 3, 20
COLOURS = {"negative": "red", "neutral": "", "positive": "green", "unknown": "dim"}

# Control characters drive a terminal, and the direction marks reorder the rest of its line.
_UNSAFE = (
    *range(0x20), *range(0x7F, 0xA0), 0x061C, 0x200E, 0x200F, *range(0x2028, 0x202F),
    *range(0x2066, 0x206A), *range(0xD800, 0xE000),
)  # fmt: skip
_SAFE = dict.fromkeys(_UNSAFE, "\ufffd") | dict.fromkeys(map(ord, "\t\n\r\u2028\u2029"), " ")


def safe(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would act on.

    Rich also reads markup and :emoji: codes in a string, so hand it `rich.text.Text(safe(text))`.
    """
    return text if text.isprintable() else text.translate(_SAFE)


def signed(score: float | None) -> str:
    return "" if score is None else f"{score:+.2f}"


def region_of(post: "Scored") -> str:
    return (post.region.state or post.region.country) if post.region else ""


def tell(message: str) -> None:
    """One line on standard error. It may quote a file, which must not drive the terminal."""
    print(f"moodwire: {safe(message)}", file=sys.stderr)


@contextmanager
def progress(file: "InputFile", *, show: bool = True) -> Iterator[None]:
    """A bar of how much of a file has been read, if standard error is a terminal."""
    if not (show and sys.stderr.isatty()):
        yield
        return
    from rich import progress as bars
    from rich.console import Console, RenderableType

    source = file.source

    class Watching(bars.Progress):
        """Looks at the file when it redraws, so that reading pays nothing for the bar."""

        def get_renderable(self) -> RenderableType:
            for task in self.task_ids:
                self.update(task, completed=source.position)
            return super().get_renderable()

    with Watching(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        bar.add_task(safe(file.title), total=source.size)
        yield
