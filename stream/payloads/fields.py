"""Which field of a flat record, or column of a table, holds what."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from moodwire.stream.payloads.times import DateOrder


@dataclass(frozen=True, kw_only=True)
class Fields:
    text_field: str | None = None
    """The field or column with a post's text, if not a common name. A dot goes a level down."""
    id_field: str | None = None
    """The field with a post's id."""
    time_field: str | None = None
    """The field with a post's time. An empty name reads no time."""
    lang_field: str | None = None
    """The field with a post's language code."""
    author_field: str | None = None
    """The field with the author's id or name."""
    location_field: str | None = None
    """The field with a location in words, as in a profile."""
    latitude_field: str | None = None
    """The field with a post's latitude."""
    longitude_field: str | None = None
    """The field with a post's longitude."""
    date_order: DateOrder | None = None
    """How to read a date such as 03/07/2019."""

    @property
    def named(self) -> dict[str, str]:
        """The names that were given, by role."""
        given = {role: getattr(self, f"{role}_field", None) for role in COMMON_NAMES}
        return {role: name for role, name in given.items() if name is not None}

    def find(self, keys: Iterable[str]) -> dict[str, str]:
        """For each role that one of these keys fills, that key."""
        keys, named = tuple(keys), self.named
        by_plain = {plain_name(key): key for key in reversed(keys)}
        found = {}
        for role, common in COMMON_NAMES.items():
            if role not in named:
                key = next((by_plain[name] for name in common if name in by_plain), None)
                if key is not None and key not in named.values():
                    found[role] = key
            elif (name := named[role]) and (key := find_key(name, keys)) is not None:
                found[role] = key
        return found


# Plain names, the likeliest to be right first.
COMMON_NAMES = {
    role: tuple(names.split())
    for role, names in {
        "text": "fulltext text tweettext tweet posttext rawcontent content body message post "
        "sentimenttext originaltweet tweetcontent tweets comment commenttext review reviewtext "
        "sentence",
        "id": "idstr tweetid statusid postid id textid itemid ids",
        "time": "createdat tweetcreated tweetcreatedat created timestamp timestampms datetime "
        "createdutc publishedat postedat tweetat date time",
        "lang": "lang language tweetlang",
        "author": "authorid userid useridstr author username screenname userscreenname user",
        "location": "userlocation authorlocation profilelocation location tweetlocation",
        "latitude": "latitude lat",
        "longitude": "longitude lon lng long",
        "lonlat": "lonlat lnglat",
        "latlon": "latlon latlng",
        "place_latitude": "placelatitude placelat",
        "place_longitude": "placelongitude placelon placelng",
        "country": "countrycode placecountrycode country",
        "repost": "repost isrepost isretweet",
    }.items()
}


def plain_name(name: str) -> str:
    """`Created At`, `created_at` and `createdAt` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def find_key(name: str, keys: tuple[str, ...]) -> str | None:
    """The key that a user means by `name`: itself, or else the same name in another style."""
    if name in keys:
        return name
    plain = plain_name(name)
    return next((key for key in keys if plain_name(key) == plain), None)
