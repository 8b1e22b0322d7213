"""What a raw record holds, in one shape whatever the platform."""

from datetime import datetime

import msgspec


class Place(msgspec.Struct, frozen=True, gc=False):
    """A place that the author tagged. `box` is west, south, east, north."""

    country: str | None = None
    kind: str | None = None
    name: str | None = None
    box: tuple[float, float, float, float] | None = None


class Post(msgspec.Struct, frozen=True, gc=False):
    """`time` is in UTC, and `point` is longitude then latitude."""

    text: str
    id: str | None = None
    time: datetime | None = None
    lang: str | None = None
    repost: bool = False
    author: str | None = None
    point: tuple[float, float] | None = None
    place: Place | None = None
    profile: str | None = None


class Deletion(msgspec.Struct, frozen=True, gc=False):
    id: str


class Unreadable(msgspec.Struct, frozen=True, gc=False):
    """`cause` is one of a few fixed words, fit for a metric label; `reason` is a sentence."""

    cause: str
    reason: str


# A record with none of these, such as a rate-limit notice, is ignored.
Item = Post | Deletion | Unreadable


def language_code(tag: str) -> str:
    """A post keeps its tag as written, but `EN`, `en-GB` and `en_US` are all the language `en`."""
    return tag.replace("_", "-").partition("-")[0].lower()
