"""Sums scored posts by minute and series, in a few array operations for a whole batch."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise, starmap
from operator import attrgetter

import numpy as np

from moodwire.stream.posts import language_code
from moodwire.stream.records import Region, Scored
from moodwire.stream.totals.layout import COLUMNS, UNITS, regions_of, series_name
from moodwire.stream.totals.numbering import numbered

# A minute's start, its series, and twelve numbers for each series in one flat list.
Minute = tuple[int, list[str], list[int]]

_LABEL_COLUMN = {"negative": 0, "neutral": 1, "positive": 2, "unknown": 3}
_SUM, _SQUARES = 4, 5
_WIDTH = 2 * COLUMNS
_kind = attrgetter("region", "lang", "watches")


def language_of(lang: str | None) -> str:
    """Payloads may claim any language, and the set of series must stay bounded."""
    code = language_code(lang or "und")
    return code if re.fullmatch("[a-z]{2}|und", code) else "other"


@lru_cache(maxsize=16_384)
def _series_of(region: Region | None, lang: str | None, watches: tuple[str, ...]) -> list[str]:
    regions = regions_of(region)
    return [
        series_name(None, None, None),
        series_name(None, language_of(lang), None),
        *(series_name(name, None, None) for name in regions),
        *(series_name(name, None, watch) for watch in watches for name in (None, regions[0])),
    ]


def tally(scored: Sequence[Scored]) -> list[Minute]:
    if not scored:
        return []
    # Posts share few times and kinds, and each of those is looked at once.
    times, time_of = numbered([post.time for post in scored])
    kinds, kind_of = numbered(map(_kind, scored))
    minutes = np.array([int(time.timestamp() // 60) if time else 0 for time in times])[time_of]
    scores = np.array([post.score or 0.0 for post in scored], np.float64)
    labels = np.array([_LABEL_COLUMN[post.label] for post in scored], np.int64)
    halves = np.array([post.repost for post in scored], np.int64) * COLUMNS

    # One row for each series of each post.
    series = list(starmap(_series_of, kinds))
    names, name_of = numbered(chain.from_iterable(series))
    sizes = np.array(list(map(len, series)))
    rows_of_post = sizes[kind_of]
    posts = np.repeat(np.arange(len(scored)), rows_of_post)
    # From where a post's rows end, to where its kind's series end in `name_of`.
    shift = sizes.cumsum()[kind_of] - rows_of_post.cumsum()
    numbers = name_of[np.arange(len(posts)) + shift[posts]]

    cells, cell_of_row = np.unique(minutes[posts] * len(names) + numbers, return_inverse=True)
    first = cell_of_row * _WIDTH + halves[posts]
    sums = np.bincount(first + labels[posts], minlength=len(cells) * _WIDTH)
    for column, values in ((_SUM, scores), (_SQUARES, scores * scores)):
        np.add.at(sums, first + column, np.rint(values * UNITS).astype(np.int64)[posts])

    cell_minutes, cell_numbers = np.divmod(cells, len(names))
    starts, edges = np.unique(cell_minutes, return_index=True)
    cell_names = list(map(names.__getitem__, cell_numbers.tolist()))
    flat = sums.tolist()
    return [
        (start * 60, cell_names[low:high], flat[low * _WIDTH : high * _WIDTH])
        for start, (low, high) in zip(
            starts.tolist(), pairwise([*edges.tolist(), len(cells)]), strict=True
        )
    ]
