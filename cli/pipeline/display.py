"""The newest scored posts and the totals by region, on standard error."""

import logging
import time
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from moodwire.cli.pipeline.observer import Observer
from moodwire.cli.terminal import COLOURS, region_of, safe, signed
from moodwire.models.errors import MoodwireError
from moodwire.stream.records import Scored
from moodwire.stream.totals.layout import Total

POSTS, REGIONS, DAYS = 6, 8, 30
REDRAW_SECONDS = 1
# In a log, tables are printed one after another, ever less often.
FIRST_PRINT_SECONDS, LAST_PRINT_SECONDS = 2, 300
BAR = 10

log = logging.getLogger(__name__)


class Display:
    def __init__(self, observer: Observer, title: str, page: str) -> None:
        self._observer, self._title, self._page = observer, title, page
        self._console = Console(stderr=True, highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._redraws = self._console.is_terminal and not self._console.is_dumb_terminal
        self._pause = REDRAW_SECONDS if self._redraws else FIRST_PRINT_SECONDS
        self._due, self._read = 0.0, 0

    def __enter__(self) -> Self:
        if self._redraws:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def refresh(self, *, now: bool = False) -> None:
        """Draws if it is time to, and something has changed."""
        if not now and time.monotonic() < self._due:
            return
        self._due = time.monotonic() + REDRAW_SECONDS
        try:
            view = self._view()
        except MoodwireError as error:
            # The worker decides how long to bear with a server that is away.
            log.warning("%s", error)
            return
        if view and self._redraws:
            self._live.update(view, refresh=True)
        elif view:
            self._console.print(view)
            self._due += self._pause
            self._pause = min(2 * self._pause, LAST_PRINT_SECONDS)

    def _view(self) -> RenderableType | None:
        done = self._observer.summary()
        if done.read == self._read:
            return None
        self._read = done.read
        counts = (
            f"{done.scored:,} scored, {done.labeled:,} auto-labelled, {done.deleted:,} deleted, "
            f"{done.ignored:,} ignored, {done.dead:,} dead"
        )
        return Group(
            Text.assemble("\n", (safe(self._title), "bold"), f": {counts}"),
            _posts(self._observer.latest(POSTS)),
            "",
            _regions(self._observer.regions(DAYS)),
            Text.assemble("Live page: ", (self._page, f"underline link {self._page}")),
        )


def _posts(posts: list[Scored]) -> Table:
    table = Table(
        Column("Label", width=8),
        Column("Score", justify="right", width=5),
        Column("Region", width=6),
        Column("Newest posts", no_wrap=True, ratio=1),
        box=None,
        expand=True,
    )
    for post in posts:
        table.add_row(
            Text(post.label, COLOURS[post.label]),
            signed(post.score),
            Text(region_of(post)),
            Text(safe(post.text[:300])),
        )
    return table


def _regions(totals: list[Total]) -> Table:
    numbers = (Column(name, justify="right") for name in ("Posts", "Reposts", "Mood", "±"))
    table = Table("Region", *numbers, "", box=None)
    places = [total for total in totals if total.level in ("country", "unplaced")]
    places.sort(key=lambda total: (total.level == "unplaced", -total.originals.posts))
    for total in places[:REGIONS] + [rest for rest in places[REGIONS:] if rest.level != "country"]:
        mood, error = total.originals.mean, total.originals.error
        bar = "█" * round(abs(mood or 0) * BAR)
        table.add_row(
            total.region,
            f"{total.originals.posts:,}",
            f"{total.reposts.posts:,}",
            signed(mood),
            "" if error is None else f"{1.96 * error:.2f}",
            Text(f"{bar:>{BAR}}│", "red")
            if (mood or 0) < 0
            else Text(f"{'':{BAR}}│{bar}", "green"),
        )
    return table
