"""Everything that the page shows for one choice of time, region and watch.

A mood covers all the windows on show. A change sets those in focus against those before them.
"""

import asyncio
import math
from typing import Annotated

import msgspec

from moodwire.stream.page.reasons import Reasons, reasons
from moodwire.stream.totals.layout import COLUMNS, SECONDS, Counts, Span, level_of, series_parts
from moodwire.stream.totals.reader import EACH, Totals, select
from moodwire.stream.totals.sums import Sums

WINDOWS: dict[Span, int] = {"minute": 60, "hour": 48, "day": 60}
# A page compares hundreds of regions at once, so the usual two standard errors would cry wolf.
CLEAR_ERRORS = 3
CLEAR_POSTS = 20

_REGION, _WATCH = 0, 2
_Time = Annotated[int, msgspec.Meta(ge=-(10**12), le=10**12)]


class Choice(msgspec.Struct, frozen=True):
    """Times are seconds since 1970. By default: the latest windows, their last third in focus."""

    span: Span = "minute"
    until: _Time | None = None
    focus: _Time | None = None
    region: str | None = None
    watch: str | None = None
    word: str | None = None


class Mood(msgspec.Struct, frozen=True):
    """All but `reposts` is of originals. `margin` is half of the mean's 95% interval."""

    posts: int
    reposts: int
    scored: int
    mean: float | None
    margin: float | None
    change: float | None
    clear: bool


class View(msgspec.Struct, frozen=True, kw_only=True):
    """`earlier` and `later` are the values of `until` that lead to more data."""

    step: int
    since: int
    until: int
    earlier: int | None
    later: int | None
    whole_from: int
    focus: tuple[int, int]
    mood: Mood
    series: dict[int, Mood]
    regions: dict[str, Mood]
    watches: dict[str, Mood]
    reasons: Reasons


async def view(totals: Totals, choice: Choice) -> View | None:
    """None if no window holds a post."""
    span, watch, step = choice.span, choice.watch, SECONDS[choice.span]
    reach = WINDOWS[span] * step
    latest = await totals.starts(span, until=choice.until or math.inf, last=1)
    if not latest:
        return None
    until = latest[0] + step
    starts, earlier, later, whole_from = await asyncio.gather(
        totals.starts(span, until - reach, until),
        totals.starts(span, until=until - reach, last=1),
        totals.starts(span, since=until),
        totals.whole_from(),
    )

    if choice.focus is not None and starts[0] <= choice.focus < until:
        focus = (choice.focus, choice.focus + step)
    else:
        focus = (starts[-math.ceil(len(starts) / 3)], until)

    # Watches are totalled by country, and no finer.
    region = choice.region
    country = region and {"state": region[:2], "custom": None}.get(level_of(region), region)
    region = country if watch else region
    own, regions, watches, examples = await asyncio.gather(
        totals.sums(span, starts, select(region, watch=watch)),
        totals.sums(span, starts, select(EACH, watch=watch)),
        totals.sums(span, starts, select(country, watch=EACH)),
        totals.examples(region, watch, starts[0], focus[1]),
    )

    def moods(windows: dict[int, Sums], part: int) -> dict[str, Mood]:
        """By one part of the series' names."""
        whole, old, new = (
            _by_series(Sums.add([sums for start, sums in windows.items() if low <= start < high]))
            for low, high in ((starts[0], until), (starts[0], focus[0]), focus)
        )
        return {
            series_parts(series.decode())[part] or "": _mood(row, old.get(series), new.get(series))
            for series, row in sorted(whole.items())
        }

    return await asyncio.to_thread(
        lambda: View(
            step=step,
            since=starts[0],
            until=until,
            earlier=earlier[0] + step if earlier else None,
            later=later[0] + reach if later else None,
            whole_from=max(whole_from, starts[0]),
            focus=focus,
            mood=next(iter(moods(own, _REGION).values()), _mood([])),
            series={start: _mood(row) for start in sorted(own) for row in own[start].rows.tolist()},
            regions=moods(regions, _REGION),
            watches=moods(watches, _WATCH),
            reasons=reasons(examples, focus[0], choice.word),
        )
    )


def _by_series(sums: Sums) -> dict[bytes, list[int]]:
    return dict(zip(sums.series, sums.rows.tolist(), strict=True))


def _mood(row: list[int], before: list[int] | None = None, focus: list[int] | None = None) -> Mood:
    whole, old, new = (Counts(*(numbers or [])[:COLUMNS]) for numbers in (row, before, focus))
    change = None if old.mean is None or new.mean is None else new.mean - old.mean
    noise = CLEAR_ERRORS * math.hypot(old.error or 0, new.error or 0)
    return Mood(
        posts=whole.posts,
        reposts=Counts(*row[COLUMNS:-1]).posts,
        scored=whole.known,
        mean=whole.mean,
        margin=whole.error and 1.96 * whole.error,
        change=change,
        clear=min(old.known, new.known) >= CLEAR_POSTS and abs(change or 0) > max(noise, 0.01),
    )
