"""Recognizes each raw record's shape, and hands it to that shape's reader."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from moodwire.stream.payloads import bluesky, envelope, limits, mastodon, twitter
from moodwire.stream.payloads.fields import Fields
from moodwire.stream.payloads.flat import FlatReader, Record
from moodwire.stream.payloads.limits import FAULTS, Refusal, read_page, shown, unreadable
from moodwire.stream.posts import Deletion, Item, Post, Unreadable

# Messages about the stream itself, or about accounts, have no keys but these.
_NOTICES = frozenset(
    {"limit", "disconnect", "warning", "scrub_geo", "status_withheld", "user_withheld", "friends"}
    | {"user_delete", "user_undelete", "user_protect", "user_unprotect", "user_suspend"}
    | {"user_unsuspend", "info", "errors", "meta", "__twarc"}
)
# A record is a tweet of that version if one of these holds an object or a list.
_V1_PARTS = ("user", "retweeted_status", "extended_tweet", "coordinates", "place", "geo")
_V2_PARTS = (
    *("referenced_tweets", "referenced_posts", "note_tweet", "note_post", "public_metrics"),
    *("edit_history_tweet_ids", "edit_history_post_ids", "__twarc"),
)
# A record with none of these keys is flat.
_SIGNS = _NOTICES | {
    *_V1_PARTS,
    *_V2_PARTS,
    *("data", "statuses", "delete", "did", "account", "event", "action", "author"),
    *("connection_issue", envelope.KEY),
}
# Up to this size, decoding the whole record costs less than a miss of the typed decoder.
_SMALL = 512


class _Common(twitter.TweetV1):
    """The shapes that make up most streams, so that one typed decode reads any of them."""

    delete: twitter.Delete | None = None
    data: twitter.TweetV2 | list[twitter.TweetV2] | None = None
    includes: twitter.Includes | None = None


_decode_common = msgspec.json.Decoder(_Common).decode
_decode_any = msgspec.json.Decoder().decode


class PayloadReader:
    def __init__(self, fields: Fields = Fields()) -> None:
        self._flat = FlatReader(fields)
        self._named = any(fields.named.values())

    def read(self, raw: bytes | None) -> Sequence[Item]:
        """What a record holds, which is nothing if it is to be ignored. Never raises."""
        if not raw:
            return ()
        size = len(raw)
        if size > limits.MAX_RECORD_BYTES:
            return (limits.TOO_LARGE,)
        if (size > _SMALL or raw.startswith(b'{"delete"')) and not self._named:
            try:
                common = _decode_common(raw)
                if common.delete and common.text is None:
                    return twitter.read_delete(common.delete)
                if common.user and common.id_str and (common.text or common.full_text):
                    return (twitter.read_v1(common),)
                if (data := common.data) and common.text is None:
                    tweets = data if isinstance(data, list) else [data]
                    if tweets[0].id and tweets[0].text:
                        return twitter.read_v2(tweets, common.includes)
            except (Refusal, msgspec.DecodeError, ValueError, RecursionError):
                pass  # Another shape, or a fault, which the general path names.
        try:
            value = decode(raw)
            return self._read_object(value) if type(value) is dict else self._read_value(value)
        except FAULTS as fault:
            return () if raw.isspace() else (unreadable(fault),)
        except RecursionError:
            return (limits.TOO_DEEP,)

    def _read_value(self, value: object) -> Sequence[Item]:
        if isinstance(value, dict):
            return self._read_object(value)
        if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
            raise _no_object(value)
        return read_page(value, self._read_object)

    def _read_object(self, record: Record) -> Sequence[Item]:
        if _SIGNS.isdisjoint(record):
            return (self._flat.read(record),)
        if envelope.KEY in record and "record" in record:
            return _read_envelope(msgspec.convert(record, envelope.Envelope))
        if self._flat.has_named_fields(record):
            return (self._flat.read(record),)
        if "did" in record and "text" not in record and ("kind" in record or "commit" in record):
            return bluesky.read_event(record)
        if isinstance(record.get("account"), dict) and "content" in record:
            return (mastodon.read_status(record),)
        if not self._flat.has_text(record):
            if (items := self._read_wrapper(record)) is not None:
                return items
        elif "text" in record or "full_text" in record:
            if _is_v2(record):
                return twitter.read_v2([record], None)
            if any(isinstance(record.get(part), dict) for part in _V1_PARTS):
                return (self._read_tweet(record),)
        return (self._flat.read(record),)

    def _read_tweet(self, record: Record) -> Post:
        if record.get("id_str"):
            return twitter.read_v1(msgspec.convert(record, twitter.TweetV1))
        # A collector's own record, which may mix a tweet's objects with flat fields.
        parts = record | {"id": None, "created_at": None}
        tweet = twitter.read_v1(msgspec.convert(parts, twitter.TweetV1))
        both = map(msgspec.structs.astuple, (tweet, self._flat.read(record)))
        return Post(*(first or second for first, second in zip(*both, strict=True)))

    def _read_wrapper(self, record: Record) -> Sequence[Item] | None:
        """What a record with no text of its own holds, or None if its shape is unknown."""
        if isinstance(data := record.get("data"), dict | list):
            includes = msgspec.convert(record.get("includes") or {}, twitter.Includes)
            return twitter.read_v2(data if isinstance(data, list) else [data], includes)
        if "delete" in record:
            return twitter.read_delete(msgspec.convert(record["delete"], twitter.Delete))
        if isinstance(statuses := record.get("statuses"), list):
            return self._read_value(statuses)
        if "event" in record and ("payload" in record or "stream" in record):
            return _read_mastodon_event(record["event"], record.get("payload"))
        if record.get("action") == "delete" and "id" in record:
            # A result of X's batch compliance. For `scrub_geo` only the location is to go.
            return () if record.get("reason") == "scrub_geo" else (_deletion(record["id"]),)
        if record.keys() <= _NOTICES or "connection_issue" in record:
            return ()
        return None


_reader_for = lru_cache(maxsize=8)(PayloadReader)


def _read_envelope(wrapped: envelope.Envelope) -> Sequence[Item]:
    if wrapped.fault:
        return (Unreadable(wrapped.fault.cause, wrapped.fault.reason),)
    return _reader_for(wrapped.fields or Fields())._read_value(wrapped.record)


def decode(raw: bytes) -> Any:
    """A record's JSON. Half a surrogate pair, left by a cut emoji, is U+FFFD, and NaN is null."""
    try:
        return _decode_any(raw)
    except (msgspec.DecodeError, ValueError):
        pass
    try:
        value = json.loads(raw.decode("utf-8-sig"), parse_constant=lambda _: None)
        halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
        return _decode_any(halves.decode("utf-16", "replace"))
    except UnicodeDecodeError as error:
        raise Refusal(
            "invalid_utf8", f"The record is not valid UTF-8, at byte {error.start}."
        ) from None
    except (msgspec.DecodeError, ValueError) as error:
        raise Refusal(
            "invalid_json", f"The record is not valid JSON: {_json_fault(error)}."
        ) from None


def _json_fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at').lower()} at character {error.pos + 1}"
    return "a number is out of range"


def _is_v2(record: Record) -> bool:
    if any(isinstance(record.get(part), dict | list) for part in _V2_PARTS):
        return not isinstance(record.get("user"), dict)
    geo = record.get("geo")
    if isinstance(geo, dict) and ("place_id" in geo or isinstance(geo.get("coordinates"), dict)):
        return True
    return "author_id" in record and isinstance(record.get("author"), dict)


def _read_mastodon_event(event: object, payload: object) -> Sequence[Item]:
    """Nothing for edits, which would count a post twice, or for notifications."""
    if event == "delete":
        return (_deletion(payload),)
    if event == "update":
        return (
            mastodon.read_status(decode(payload.encode()) if isinstance(payload, str) else payload),
        )
    return ()


def _deletion(value: object) -> Deletion:
    return Deletion(str(msgspec.convert(value, limits.Id)))


def _no_object(value: object) -> Refusal:
    return Refusal(
        "wrong_type", f"The record has the wrong type: {shown(value)} is no JSON object."
    )
