"""The record that `feed` wraps around a file's row, where the row alone would not do.

A worker is not given the feed's options, so the envelope names the fields. It also carries a row
that could not be split, which thus reaches the dead letters with its cause.
"""

import dataclasses
from typing import Any, Literal

import msgspec

from moodwire.stream.payloads.fields import Fields
from moodwire.stream.payloads.limits import Cause, Name
from moodwire.stream.posts import Unreadable

KEY = "moodwire"
_ROW_KEPT = 32 * 1024


class _Fault(msgspec.Struct):
    cause: Cause
    reason: Name


class Envelope(msgspec.Struct):
    version: Literal[1] = msgspec.field(name=KEY)
    fields: Fields | None = None
    fault: _Fault | None = None
    record: Any = None


def opening(fields: Fields) -> bytes:
    """What goes before a record, which a brace then closes. Empty if no field is named."""
    names = (field.name for field in dataclasses.fields(Fields))
    given = {name: value for name in names if (value := getattr(fields, name)) is not None}
    return msgspec.json.encode({KEY: 1, "fields": given})[:-1] + b',"record":' if given else b""


def wrap_fault(fault: Unreadable, row: str) -> bytes:
    kept = row[:_ROW_KEPT].encode(errors="surrogateescape").decode(errors="backslashreplace")
    return msgspec.json.encode({KEY: 1, "fault": fault, "record": kept})
