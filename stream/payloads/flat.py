"""Flat records: a table's rows, a collector's own JSON, and bare `{"text": ...}`."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from moodwire.stream.payloads.fields import Fields, find_key, plain_name
from moodwire.stream.payloads.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH, Refusal, shown
from moodwire.stream.payloads.times import read_time
from moodwire.stream.payloads.twitter import is_repost_text
from moodwire.stream.posts import Place, Post

Record = dict[str, Any]

# How R, pandas and databases write an empty cell.
_NOTHING = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "None", "null", "NULL", "\\N"}
)
_CLOCK = re.compile(r"\s*\d\d?:\d\d")


class _Layout(msgspec.Struct, frozen=True):
    """The key of each role. `clock` is the time of day, where it stands apart from the date."""

    text: str | None = None
    id: str | None = None
    time: str | None = None
    clock: str | None = None
    lang: str | None = None
    author: str | None = None
    location: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    lonlat: str | None = None
    latlon: str | None = None
    place_latitude: str | None = None
    place_longitude: str | None = None
    country: str | None = None
    repost: str | None = None


class FlatReader:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._named = {role: name for role, name in fields.named.items() if name}
        self._paths = [name for name in self._named.values() if "." in name]
        self._layout = lru_cache(maxsize=8)(self._find_layout)

    def has_named_fields(self, record: Record) -> bool:
        """Whether this is the kind of record that the user named fields for."""
        if not self._named:
            return False
        layout = self._layout(tuple(self._flatten(record)))
        return all(getattr(layout, role) for role in self._named)

    def has_text(self, record: Record) -> bool:
        return self._layout(tuple(record)).text is not None

    def read(self, record: Record) -> Post:
        if self._paths:
            record = self._flatten(record)
        keys = self._layout(tuple(record))
        text = record[keys.text] if keys.text else None
        if type(text) is not str or len(text) > MAX_TEXT_LENGTH:
            raise self._text_fault(record, keys.text)
        return Post(
            text,
            _name(record, keys.id) if keys.id else None,
            read_time(_time(record, keys.time, keys.clock), self._fields.date_order)
            if keys.time
            else None,
            _name(record, keys.lang) if keys.lang else None,
            _flag(record[keys.repost]) if keys.repost else is_repost_text(text),
            _words(record[keys.author]) if keys.author else None,
            _point(record, keys) if keys.latitude or keys.lonlat or keys.latlon else None,
            _place(record, keys) if keys.country or keys.place_latitude else None,
            _words(record[keys.location]) if keys.location else None,
        )

    def _find_layout(self, keys: tuple[str, ...]) -> _Layout:
        found = self._fields.find(keys)
        if plain_name(found.get("time", "")) == "date" and (clock := find_key("time", keys)):
            found["clock"] = clock
        return _Layout(**found)

    def _flatten(self, record: Record) -> Record:
        """The record, with the nested values that dotted names point at brought to the top."""
        for path in self._paths:
            value: Any = record
            for step in path.split("."):
                value = value.get(step) if isinstance(value, dict) else None
            if value is not None:
                record = record | {path: value}
        return record

    def _text_fault(self, record: Record, key: str | None) -> Refusal:
        if key is None:
            wanted = self._named.get("text", "text")
            return Refusal(
                "missing_text",
                f"The text field is missing: the record has no {shown(wanted)}, only "
                f"{shown(list(record))}. Name the field with --text-field.",
            )
        if record[key] is None:
            return Refusal("missing_text", f"The text is missing: {shown(key)} is null.")
        if isinstance(record[key], str):
            return _too_long(key, len(record[key]), MAX_TEXT_LENGTH)
        return _wrong_type(record, key, "a string")


def _too_long(key: str, length: int, limit: int) -> Refusal:
    return Refusal(
        "too_long", f"{shown(key)} is too long: {length:,} characters, and the limit is {limit:,}."
    )


def _wrong_type(record: Record, key: str, wanted: str) -> Refusal:
    return Refusal(
        "wrong_type", f"{shown(key)} has the wrong type: {shown(record[key])} is not {wanted}."
    )


def _name(record: Record, key: str) -> str | None:
    value = record[key]
    if type(value) is str:
        if len(value) > MAX_NAME_LENGTH:
            raise _too_long(key, len(value), MAX_NAME_LENGTH)
        value = value.strip()
        return None if value in _NOTHING else value
    if value is None:
        return None
    # pandas turns a column of whole numbers into floats, which hold 53 bits exactly.
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    raise _wrong_type(record, key, "a string or an exact whole number")


def _words(value: object) -> str | None:
    """A side field's text. Collectors keep anything under these names, so no type is wrong."""
    if type(value) is str or type(value) is int:
        words = str(value)[:MAX_NAME_LENGTH].strip()
        return None if words in _NOTHING else words
    return None


def _flag(value: object) -> bool:
    return str(value).strip().lower() in ("true", "1", "yes")


def _time(record: Record, key: str, clock_key: str | None) -> object:
    value = record[key]
    if type(value) is not str:
        return value
    if value in _NOTHING:
        return None
    if clock_key and ":" not in value and _CLOCK.match(clock := str(record[clock_key])):
        return f"{value.strip()} {clock.strip()}"
    return value


def _degrees(record: Record, key: str | None) -> float | None:
    if key is None or (value := record[key]) is None or str(value).strip() in _NOTHING:
        return None
    try:
        return float(str(value).replace(",", ".").replace("−", "-"))
    except ValueError:
        raise _wrong_type(record, key, "a number of degrees") from None


def _pair(record: Record, lon_key: str | None, lat_key: str | None) -> tuple[float, float] | None:
    lon, lat = _degrees(record, lon_key), _degrees(record, lat_key)
    return None if lon is None or lat is None else (lon, lat)


def _point(record: Record, keys: _Layout) -> tuple[float, float] | None:
    key = keys.lonlat or keys.latlon
    if key is None or not (value := record[key]):
        return _pair(record, keys.longitude, keys.latitude)
    both = value.strip("[]() ").split(",") if isinstance(value, str) else value
    if not isinstance(both, list) or len(both) != 2:
        raise _wrong_type(record, key, "a pair of numbers")
    names = ("longitude", "latitude") if keys.lonlat else ("latitude", "longitude")
    return _pair(dict(zip(names, both, strict=True)), "longitude", "latitude")


def _place(record: Record, keys: _Layout) -> Place | None:
    country = record[keys.country] if keys.country else None
    code = country.strip().upper() if isinstance(country, str) else ""
    centre = _pair(record, keys.place_longitude, keys.place_latitude)
    # "NA" is Namibia to some and an empty cell to R, so it places nothing.
    if len(code) != 2 or code in _NOTHING:
        return Place(box=centre + centre) if centre else None
    return Place(code, box=centre + centre) if centre else Place(code, "country")
