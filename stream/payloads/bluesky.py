"""Bluesky's Jetstream events. A post's id is its at:// URI, as a record key alone is not unique."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from moodwire.stream.payloads.limits import Name, Refusal, Text
from moodwire.stream.payloads.times import read_time
from moodwire.stream.posts import Deletion, Item, Post

_POSTS = "app.bsky.feed.post"


class _Record(msgspec.Struct, gc=False):
    text: Text | None = None
    langs: list[Name] | None = None
    created_at: Any = msgspec.field(default=None, name="createdAt")


class _Commit(msgspec.Struct, gc=False):
    operation: str
    rkey: Name
    record: _Record | None = None


class _Event(msgspec.Struct, gc=False):
    did: Name
    commit: _Commit
    time_us: int | None = None


def read_event(payload: dict[str, Any]) -> Sequence[Item]:
    """Nothing for likes, follows, account events, edits, and reposts, which carry no text."""
    commit = payload.get("commit")
    if payload.get("kind", "commit") != "commit" or (
        isinstance(commit, dict) and commit.get("collection") != _POSTS
    ):
        return ()
    event = msgspec.convert(payload, _Event)
    uri, record = f"at://{event.did}/{_POSTS}/{event.commit.rkey}", event.commit.record
    if event.commit.operation == "delete":
        return (Deletion(uri),)
    if event.commit.operation != "create":
        return ()
    if record is None or record.text is None:
        raise Refusal("missing_text", "The text field is missing from the Bluesky post.")
    lang = record.langs[0] if record.langs else None
    return (Post(record.text, uri, _time(record, event), lang, author=event.did),)


def _time(record: _Record, event: _Event) -> datetime | None:
    """The author's app writes `createdAt` and nothing checks it; the relay writes `time_us`."""
    try:
        return read_time(record.created_at) or read_time(event.time_us)
    except Refusal:
        return read_time(event.time_us)
