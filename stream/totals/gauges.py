"""The mood of recent minutes as Prometheus gauges. Every worker reports the same figures.

There can be tens of thousands of series, so the text is written a column at a time. The client
library would take seconds.
"""

import asyncio
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from numpy.typing import NDArray

from moodwire.stream.totals.layout import COLUMNS, UNITS, Counts, level_of, series_parts
from moodwire.stream.totals.reader import EACH, EVERYTHING, WORLD, Totals, select
from moodwire.stream.totals.sums import Sums

# A window's minutes and its series. The long one is a baseline, and leaves out watches by country.
WINDOWS = {
    "5m": (5, [EVERYTHING]),
    "1h": (60, [WORLD, select(region=EACH), select(lang=EACH), select(watch=EACH)]),
}
# Each is worked out from the originals and the reposts, whose every count is a whole column here.
GAUGES: dict[str, tuple[str, Callable[[Counts, Counts], Any]]] = {
    "posts": ("Original posts that have a score.", lambda own, _: own.known),
    "negative": ("Of those, the negative ones.", lambda own, _: own.negative),
    "positive": ("Of those, the positive ones.", lambda own, _: own.positive),
    "score_sum": ("The sum of their scores.", lambda own, _: own.score_sum / UNITS),
    "square_sum": ("The sum of their squared scores.", lambda own, _: own.square_sum / UNITS),
    "unknown": ("Original posts that the model cannot read.", lambda own, _: own.unknown),
    "reposts": ("Reposts.", lambda _, reposts: reposts.posts),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


# The labels that some series share, whether their window is complete, and its minutes.
_Group = tuple[bytes, bool, dict[int, Sums]]


class Gauges:
    """The text is written again only when a minute has ended, or a late post has come."""

    def __init__(self, totals: Totals, workspace: str) -> None:
        self._totals, self._workspace = totals, workspace
        self._last: tuple[list[_Group], list[bytes]] = [], []

    async def text(self) -> list[bytes]:
        """In Prometheus's format, in pieces."""
        now, whole_from = int(time.time()) // 60 * 60, await self._totals.whole_from()

        async def read(window: str, minutes: int, chosen: str) -> _Group:
            starts = range(now - minutes * 60, now, 60)
            shared = f'workspace="{self._workspace}",window="{window}"'.encode()
            return (
                shared,
                starts[0] >= whole_from,
                await self._totals.sums("minute", starts, chosen),
            )

        groups = await asyncio.gather(
            *(
                read(window, minutes, chosen)
                for window, (minutes, choices) in WINDOWS.items()
                for chosen in choices
            )
        )
        if groups != self._last[0]:
            self._last = groups, await asyncio.to_thread(_write, groups)
        return self._last[1]


def _write(groups: list[_Group]) -> list[bytes]:
    text = [_heading("complete", "0 if Redis has lost some of the window's posts.")]
    text += dict.fromkeys(b"moodwire_mood_complete{%s} %d\n" % group[:2] for group in groups)
    tables = [
        (shared, list(map(_labels, sums.series)), sums.rows.T)
        for shared, _, windows in groups
        if (sums := Sums.add(list(windows.values()))).series
    ]
    for name, (meaning, value) in GAUGES.items():
        text.append(_heading(name, meaning))
        for shared, labels, columns in tables:
            values = value(Counts(*columns[:COLUMNS]), Counts(*columns[COLUMNS:-1]))
            text += _lines(b"moodwire_mood_%s{%s," % (name.encode(), shared), labels, values)
    return text


def _lines(opening: bytes, labels: list[bytes], values: NDArray[Any]) -> list[bytes]:
    parts = [b"\n" + opening] * (3 * len(labels))
    parts[0] = opening
    parts[1::3] = labels
    parts[2::3] = msgspec.json.encode(values.tolist())[1:-1].split(b",")
    return [b"".join(parts), b"\n"]


def _heading(name: str, text: str) -> bytes:
    return f"# HELP moodwire_mood_{name} {text}\n# TYPE moodwire_mood_{name} gauge\n".encode()


@lru_cache(maxsize=1 << 17)
def _labels(series: bytes) -> bytes:
    """A series' own labels, and what stands between them and the value."""
    region, lang, watch = series_parts(series.decode())
    return _place_labels(region) + _other_labels(lang, watch)


@lru_cache(maxsize=1024)
def _place_labels(region: str | None) -> bytes:
    return f'level="{level_of(region)}",region="{_escaped(region) or "world"}",'.encode()


@lru_cache(maxsize=1024)
def _other_labels(lang: str | None, watch: str | None) -> bytes:
    return f'lang="{_escaped(lang)}",watch="{_escaped(watch)}"}} '.encode()


def _escaped(value: str | None) -> str:
    return (value or "").translate(_ESCAPES)
