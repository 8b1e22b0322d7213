"""How totals lie in Redis. `add.lua` writes what is named here.

A window is a hash. Each of its fields is a series, `REGION|LANGUAGE|WATCH`, where an empty part
means all of them together. A value is a JSON array of integers: `Counts` of the originals,
`Counts` of the reposts, and the revision.
"""

import math
import operator
from datetime import UTC, datetime
from typing import Literal, Self

import msgspec
from msgspec.structs import astuple

from moodwire.stream.records import Region
from moodwire.stream.workspace import Workspace

Span = Literal["minute", "hour", "day"]
Level = Literal["world", "unplaced", "country", "state", "custom"]

SECONDS: dict[Span, int] = {"minute": 60, "hour": 3600, "day": 86400}
UNPLACED = "unplaced"
CUSTOM = "custom:"
# Scores and their squares are summed as whole numbers of this many to 1, so sums are exact.
UNITS = 10_000
COLUMNS = 6


def key(workspace: Workspace, name: str) -> str:
    return workspace.key(f"v1:{name}")


def series_name(region: str | None, lang: str | None, watch: str | None) -> str:
    return f"{region or ''}|{lang or ''}|{watch or ''}"


def series_parts(series: str) -> tuple[str | None, str | None, str | None]:
    # A custom region's name may hold a bar, and is never split by language or watch.
    if series.startswith(CUSTOM):
        return series.removesuffix("||"), None, None
    region, lang, watch = series.split("|", 2)
    return region or None, lang or None, watch or None


def regions_of(region: Region | None) -> list[str]:
    """The regions that a post counts in, its country first."""
    if region is None:
        return [UNPLACED]
    names = (region.country, region.state, region.custom and CUSTOM + region.custom)
    return [name for name in names if name]


def region_named(spelling: str) -> str:
    """Codes and keywords may come in any letter case. A custom region's name is the user's own."""
    head, colon, name = spelling.partition(":")
    keyword = head.lower() + colon
    return keyword + name if keyword in (UNPLACED, CUSTOM) else spelling.upper()


def level_of(region: str | None) -> Level:
    if region is None:
        return "world"
    if region == UNPLACED:
        return "unplaced"
    if region.startswith(CUSTOM):
        return "custom"
    return "state" if "-" in region else "country"


class Counts(msgspec.Struct, frozen=True, gc=False):
    """Posts by label, and the sums of their scores and squared scores in ten-thousandths."""

    negative: int = 0
    neutral: int = 0
    positive: int = 0
    unknown: int = 0
    score_sum: int = 0
    square_sum: int = 0

    @property
    def known(self) -> int:
        """The posts that have a score."""
        return self.negative + self.neutral + self.positive

    @property
    def posts(self) -> int:
        return self.known + self.unknown

    @property
    def mean(self) -> float | None:
        return self.score_sum / UNITS / self.known if self.known else None

    @property
    def error(self) -> float | None:
        """The standard error of the mean."""
        if (known := self.known) < 2:
            return None
        variance = (self.square_sum / UNITS - (self.score_sum / UNITS) ** 2 / known) / (known - 1)
        return math.sqrt(max(variance, 0) / known)


class Total(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """One series in one window, and the record of the regions topic. None means all together."""

    v: Literal[1] = 1
    start: datetime
    span: Span
    level: Level
    region: str | None
    lang: str | None
    watch: str | None
    originals: Counts
    reposts: Counts
    revision: int
    complete: bool

    @classmethod
    def of(cls, span: Span, start: int, series: str, numbers: list[int], whole_from: int) -> Self:
        region, lang, watch = series_parts(series)
        return cls(
            start=datetime.fromtimestamp(start, UTC),
            span=span,
            level=level_of(region),
            region=region,
            lang=lang,
            watch=watch,
            originals=Counts(*numbers[:COLUMNS]),
            reposts=Counts(*numbers[COLUMNS:-1]),
            revision=numbers[-1],
            complete=start >= whole_from,
        )


class Summary(msgspec.Struct, frozen=True):
    """`read` and `ignored` count raw records; the others count what those records held."""

    read: int = 0
    scored: int = 0
    labeled: int = 0
    deleted: int = 0
    ignored: int = 0
    dead: int = 0

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(*map(operator.add, astuple(self), astuple(other)))

    def __sub__(self, other: "Summary") -> "Summary":
        return Summary(*map(operator.sub, astuple(self), astuple(other)))


class Mark(msgspec.Struct, frozen=True):
    """A partition's next offset that is not counted, and what became of the records before it.

    `time` is when a live batch last moved it, in seconds.
    """

    offset: int = 0
    summary: Summary = Summary()
    time: int = 0
