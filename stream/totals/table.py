"""Totals as flat rows, for JSON and CSV."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime

import msgspec

from moodwire.stream.totals.layout import Level, Span, Total


class Row(msgspec.Struct, frozen=True, gc=False):
    """Labels, `mean` and its standard `error` are those of the original posts."""

    start: datetime
    span: Span
    level: Level
    region: str | None
    lang: str | None
    watch: str | None
    posts: int
    negative: int
    neutral: int
    positive: int
    unknown: int
    mean: float | None
    error: float | None
    reposts: int
    repost_mean: float | None
    complete: bool


def row(total: Total) -> Row:
    own, reposts = total.originals, total.reposts
    return Row(
        *(total.start, total.span, total.level, total.region, total.lang, total.watch),
        *(own.posts, own.negative, own.neutral, own.positive, own.unknown),
        mean=_rounded(own.mean),
        error=_rounded(own.error),
        reposts=reposts.posts,
        repost_mean=_rounded(reposts.mean),
        complete=total.complete,
    )


def csv_header() -> str:
    return ",".join(Row.__struct_fields__) + "\r\n"


def csv_rows(totals: Iterable[Total]) -> str:
    """No cell can be a formula: names of regions and watches start with a letter or a digit."""
    text = io.StringIO()
    rows = msgspec.to_builtins([msgspec.structs.astuple(row(total)) for total in totals])
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
