"""Everything that the page shows for one choice of time, region and watch.

The windows on show are cut in three: those before the focus, the focus, and those after it. A mood
covers them all. A change sets the focus against what came before it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import msgspec

from moodwire.stream.page.reasons import Reasons, reasons
from moodwire.stream.totals.layout import SECONDS, Counts, Span, Total, level_of
from moodwire.stream.totals.reader import EACH, Totals, select

WINDOWS: dict[Span, int] = {"minute": 60, "hour": 48, "day": 60}
# A page compares hundreds of regions at once, so the usual two standard errors would cry wolf.
CLEAR_ERRORS = 3
CLEAR_POSTS = 20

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
    starts = await totals.starts(span, until - reach, until)
    earlier = await totals.starts(span, until=starts[0], last=1)
    later = await totals.starts(span, since=until)

    if choice.focus is not None and starts[0] <= choice.focus < until:
        focus = (choice.focus, choice.focus + step)
    else:
        focus = (starts[-math.ceil(len(starts) / 3)], until)
    thirds = [
        [start for start in starts if low <= start < high]
        for low, high in ((starts[0], focus[0]), focus, (focus[1], until))
    ]

    async def moods(chosen: str, by: str) -> dict[str, Mood]:
        parts: defaultdict[str, list[list[Total]]] = defaultdict(lambda: [[], [], []])
        for third, windows in enumerate(thirds):
            for total in await totals.summed(span, windows, chosen):
                parts[getattr(total, by)][third].append(total)
        return {name: _mood(*found) for name, found in parts.items()}

    # Watches are totalled by country, and no finer.
    region = choice.region
    country = region and {"state": region[:2], "custom": None}.get(level_of(region), region)
    region = country if watch else region
    series = await totals.read(span, starts, select(region, watch=watch))
    by_start = {int(total.start.timestamp()): total for total in series}
    examples = await totals.examples(region, watch, starts[0], focus[1])
    return View(
        step=step,
        since=starts[0],
        until=until,
        earlier=earlier[0] + step if earlier else None,
        later=later[0] + reach if later else None,
        whole_from=max(await totals.whole_from(), starts[0]),
        focus=focus,
        mood=_mood(*([by_start[s] for s in windows if s in by_start] for windows in thirds)),
        series={start: _mood([], [total], []) for start, total in by_start.items()},
        regions=await moods(select(EACH, watch=watch), "region"),
        watches=await moods(select(country, watch=EACH), "watch"),
        reasons=reasons(examples, focus[0], choice.word),
    )


def _mood(before: Sequence[Total], focus: Sequence[Total], after: Sequence[Total]) -> Mood:
    everything = [*before, *focus, *after]
    whole, old, new = _originals(everything), _originals(before), _originals(focus)
    change = None if old.mean is None or new.mean is None else new.mean - old.mean
    noise = CLEAR_ERRORS * math.hypot(old.error or 0, new.error or 0)
    return Mood(
        posts=whole.posts,
        reposts=sum(total.reposts.posts for total in everything),
        scored=whole.known,
        mean=whole.mean,
        margin=whole.error and 1.96 * whole.error,
        change=change,
        clear=min(old.known, new.known) >= CLEAR_POSTS and abs(change or 0) > max(noise, 0.01),
    )


def _originals(totals: Sequence[Total]) -> Counts:
    rows = [msgspec.structs.astuple(total.originals) for total in totals]
    return Counts(*map(sum, zip(*rows, strict=True)))
