"""Twitter's API v1.1 and X's API v2, down to the fields that a post needs."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from moodwire.stream.payloads.limits import Id, Name, Refusal, Text, read_page
from moodwire.stream.payloads.times import read_time
from moodwire.stream.posts import Deletion, Item, Place, Post

_REPOST_PREFIX = re.compile(r"RT @\w{1,20}: ")
# Events of the v2 compliance streams that remove no post.
_NOTICES = frozenset(
    {"withheld", "drop", "undrop", "tweet_edit", "scrub_geo", "user_profile_modification"}
    | {f"user_{un}{verb}" for un in ("", "un") for verb in ("delete", "protect", "suspend")}
    | {"user_withheld"}
)


class _Part(msgspec.Struct, gc=False):
    pass


class _User(_Part):
    id: Id | None = None
    id_str: Name | None = None
    location: Name | None = None


_NOBODY = _User()


class _Point(_Part):
    coordinates: tuple[float, float] | None = None


class _Polygon(_Part):
    coordinates: list[list[tuple[float, float]]] | None = None


class _PlaceV1(_Part):
    place_type: Name | None = None
    full_name: Name | None = None
    country_code: Name | None = None
    bounding_box: _Polygon | None = None


class _LongText(_Part):
    full_text: Text | None = None


class _Status(_Part):
    text: Text | None = None
    full_text: Text | None = None
    extended_tweet: _LongText | None = None


class _Reference(_Part):
    id: Id | None = None
    id_str: Name | None = None


class Delete(_Part):
    """v1.1 names a `status`, and v2's compliance stream a `tweet`."""

    status: _Reference | None = None
    tweet: _Reference | None = None


class TweetV1(_Status):
    id: Id | None = None
    id_str: Name | None = None
    created_at: str | int | None = None
    user: _User | None = None
    geo: _Point | None = None
    coordinates: _Point | None = None
    place: _PlaceV1 | None = None
    retweeted_status: _Status | None = None
    lang: Name | None = None


class _Note(_Part):
    text: Text | None = None


class _Box(_Part):
    bbox: tuple[float, float, float, float] | None = None


class _PlaceV2(_Part):
    id: Id | None = None
    place_type: Name | None = None
    full_name: Name | None = None
    country_code: Name | None = None
    geo: _Box | None = None


class _GeoV2(_PlaceV2):
    """twarc2's flattened form merges the place into this object."""

    place_id: Id | None = None
    coordinates: _Point | None = None


class _Words(_Part):
    id: Id | None = None
    text: Text | None = None
    note_tweet: _Note | None = None
    note_post: _Note | None = None


class _Referenced(_Words):
    type: str | None = None


class TweetV2(_Words):
    created_at: str | int | None = None
    lang: Name | None = None
    author_id: Id | None = None
    author: _User | None = None
    geo: _GeoV2 | None = None
    referenced_tweets: list[_Referenced] | None = None
    referenced_posts: list[_Referenced] | None = None
    delete: Delete | None = None


class Includes(_Part):
    users: list[_User] = []
    places: list[_PlaceV2] = []
    tweets: list[_Words] = []
    posts: list[_Words] = []


def is_repost_text(text: str) -> bool:
    """Exports and bare v2 posts mark a repost only by how its text begins."""
    return text.startswith("RT @") and _REPOST_PREFIX.match(text) is not None


def read_delete(delete: Delete) -> Sequence[Item]:
    """Nothing, if what was deleted is a like or a direct message."""
    target = delete.status or delete.tweet
    if target is None:
        return ()
    deleted = target.id_str or _id(target.id)
    if not deleted:
        raise Refusal("wrong_type", "The deletion names no id.")
    return (Deletion(deleted),)


def read_v1(tweet: TweetV1) -> Post:
    source, user = tweet.retweeted_status, tweet.user or _NOBODY
    point = tweet.coordinates.coordinates if tweet.coordinates else None
    if point is None and tweet.geo and tweet.geo.coordinates:
        latitude, longitude = tweet.geo.coordinates
        point = longitude, latitude
    return Post(
        _as_written((source and _v1_text(source)) or _v1_text(tweet)),
        tweet.id_str or _id(tweet.id),
        read_time(tweet.created_at),
        tweet.lang,
        source is not None,
        user.id_str or _id(user.id),
        point,
        _v1_place(tweet.place) if tweet.place else None,
        user.location or None,
    )


def read_v2(data: Sequence[TweetV2 | Any], includes: Includes | None) -> Sequence[Item]:
    """A response's posts. One that is not yet typed is checked here, so that it fails alone."""
    users, places, originals = {}, {}, {}
    if includes:
        users = {user.id: user for user in includes.users}
        places = {place.id: place for place in includes.places}
        originals = {tweet.id: tweet for tweet in includes.tweets or includes.posts}

    def read(tweet: TweetV2 | Any) -> Sequence[Item]:
        if not isinstance(tweet, TweetV2):
            if isinstance(tweet, dict) and tweet and tweet.keys() <= _NOTICES:
                return ()
            tweet = msgspec.convert(tweet, TweetV2)
        if tweet.delete:
            return read_delete(tweet.delete)
        return (_v2_post(tweet, users, places, originals),)

    return read_page(data, read)


def _v2_post(
    tweet: TweetV2,
    users: dict[Id | None, _User],
    places: dict[Id | None, _PlaceV2],
    originals: dict[Id | None, _Words],
) -> Post:
    text, source = _v2_text(tweet), None
    references = tweet.referenced_tweets or tweet.referenced_posts
    for reference in references or ():
        if reference.type == "retweeted":
            source = reference
    repost = source is not None or (not references and is_repost_text(text or ""))
    if source and (whole := _v2_text(source) or _v2_text(originals.get(source.id, source))):
        text = whole
    elif repost and text:
        text = text[prefix.end() :] if (prefix := _REPOST_PREFIX.match(text)) else text
    author, geo = tweet.author or users.get(tweet.author_id), tweet.geo
    return Post(
        _as_written(text),
        _id(tweet.id),
        read_time(tweet.created_at),
        tweet.lang,
        repost,
        _id(tweet.author_id or (author.id if author else None)),
        geo.coordinates.coordinates if geo and geo.coordinates else None,
        _v2_place(places.get(geo.place_id, geo)) if geo else None,
        (author.location or None) if author else None,
    )


def _id(value: str | int | None) -> str | None:
    return None if value is None else str(value)


def _v1_text(status: _Status) -> str | None:
    long = status.extended_tweet
    text = long.full_text if long and long.full_text else status.full_text
    return status.text if text is None else text


def _v2_text(tweet: _Words) -> str | None:
    note = tweet.note_tweet or tweet.note_post
    return (note.text if note else None) or tweet.text


def _as_written(text: str | None) -> str:
    """The API escapes these three characters, and no others."""
    if text is None:
        raise Refusal("missing_text", "The text field is missing from the tweet.")
    if "&" in text:
        return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return text


def _v1_place(place: _PlaceV1) -> Place:
    box = None
    if place.bounding_box and (rings := place.bounding_box.coordinates) and rings[0]:
        longitudes, latitudes = zip(*rings[0], strict=True)
        box = min(longitudes), min(latitudes), max(longitudes), max(latitudes)
    return Place(place.country_code or None, place.place_type, place.full_name, box)


def _v2_place(place: _PlaceV2) -> Place | None:
    box = place.geo.bbox if place.geo else None
    if not (place.country_code or place.full_name or box):
        return None
    return Place(place.country_code or None, place.place_type, place.full_name, box)
