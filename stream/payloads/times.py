"""A post's time, however it is spelled."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal

from moodwire.stream.payloads.limits import Refusal, shown

DateOrder = Literal["day-first", "month-first"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = {
    name: f"{number:02}"
    for number, name in enumerate(
        ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"), 1
    )
}
# Hours from UTC of the zone names in RFC 5322, and of Europe's that have only one meaning.
_ZONES = {
    "UTC": 0, "GMT": 0, "UT": 0, "Z": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
}  # fmt: skip
_OFFSETS = {"+0000": "Z"} | {name: f"{hours:+03}" for name, hours in _ZONES.items()}
_NUMBER = re.compile(r"\d{9,19}(\.\d*)?")
_TWO_NUMBERS_FIRST = re.compile(r"(?<![\d./:-])(\d\d?)([./-])(\d\d?)\2\d")
# "GMT+2" is two hours ahead in every export, but behind in POSIX, which dateutil follows.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")
_LONGEST = 64


def read_time(value: object, order: DateOrder | None = None) -> datetime | None:
    """The time in UTC, which is also the zone of a time that names none."""
    try:
        if isinstance(value, str):
            if len(value) <= _LONGEST:
                # A lone string is the quickest key of a cache.
                return _from_text(value, order) if order else _from_text(value)
        elif value is None:
            return None
        elif isinstance(value, int | float):
            return _from_number(value)
    except (ValueError, ArithmeticError):
        pass
    raise Refusal("invalid_time", f"The time {shown(value)} is not a date: write it as ISO 8601.")


def _from_number(number: float) -> datetime:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970; its size says which."""
    if 19700101 <= number <= 29991231:
        return datetime.fromisoformat(str(number)).replace(tzinfo=UTC)
    if number < 1e8:
        raise ValueError
    for unit in (1, 10**3, 10**6, 10**9):
        if number < 1e10 * unit:
            return _EPOCH + timedelta(microseconds=number * 10**6 // unit)
    raise ValueError


# A stream has many posts to the second.
@lru_cache(maxsize=1024)
def _from_text(text: str, order: DateOrder | None = None) -> datetime | None:
    text = text.strip()
    if not text:
        return None
    if (month := _MONTHS.get(text[4:7])) and len(parts := text.split()) == 6:
        _, _, day, clock, zone, year = parts  # Wed Jul 03 10:30:00 +0000 2019
        iso = f"{year}-{month}-{day}T{clock}{_OFFSETS.get(zone, zone)}"
    elif text[4:5] != "-" and (number := _NUMBER.fullmatch(text)):
        return _from_number(float(text) if number[1] else int(text))
    else:
        iso = text
    try:
        time = datetime.fromisoformat(iso)
    except ValueError:
        time = _from_other_spelling(text, order)
    return time.astimezone(UTC) if time.tzinfo else datetime.combine(time, time.time(), UTC)


def _from_other_spelling(text: str, order: DateOrder | None) -> datetime:
    from dateutil import parser

    numbers = _TWO_NUMBERS_FIRST.search(text)
    if numbers and order is None:
        first, second = int(numbers[1]), int(numbers[3])
        if first != second and max(first, second) <= 12:
            raise Refusal(
                "invalid_time",
                f"The date {shown(text)} is ambiguous: "
                "give --date-order day-first or --date-order month-first.",
            )
    day_first = bool(numbers) and order == "day-first"
    plain = _NAMED_OFFSET.sub("", text.partition(" (")[0])
    # dateutil fills what is missing from a default, so only a whole date gives one answer twice.
    one, other = (
        parser.parse(plain, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other:
        raise ValueError
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if name is None or offset is not None:
        return offset
    if name not in _ZONES:
        raise Refusal(
            "invalid_time", f"The time zone {shown(name)} is unclear: write it like +05:30."
        )
    return _ZONES[name] * 3600
