"""The records that Moodwire writes to its topics. `v` is the version of a record's format."""

from datetime import datetime
from typing import Literal

import msgspec

from moodwire.models.sentiment import Class, Label, Polarity, Probs


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where in the raw topic a post came from. `index` counts the posts of one raw record."""

    partition: int
    offset: int
    index: int


class Region(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, cache_hash=True):
    """ISO 3166-1 and 3166-2 codes, the evidence that they rest on, and the user's own region."""

    country: str
    state: str | None
    source: Literal["coordinates", "place", "profile"] = msgspec.field(name="from")
    custom: str | None = None


class Scored(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    v: Literal[1] = 1
    id: str
    time: datetime | None
    lang: str | None
    text: str
    repost: bool
    label: Label
    score: float | None
    grade: int | None
    probs: Probs | None
    auto_label: Polarity | None
    region: Region | None
    watches: tuple[str, ...]
    model: str
    origin: Origin | msgspec.UnsetType = msgspec.UNSET


class Labeled(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """A post to learn from. `author` is a keyed hash. A correction needs text, label and by."""

    v: Literal[1] = 1
    id: str | None = None
    time: datetime | None = None
    text: str
    lang: str | None = None
    country: str | None = None
    label: Class
    by: Literal["auto", "human"]
    author: str | None = None


class Deleted(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    v: Literal[1] = 1
    id: str


class Dead(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """A record that was of no use. `raw` is its start, in base64, and `size` its full length."""

    v: Literal[1] = 1
    cause: str
    reason: str
    origin: Origin
    size: int
    raw: bytes
