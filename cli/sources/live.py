"""Bluesky's Jetstream, Mastodon's stream and X's filtered stream, which never end."""

import ipaddress
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
import requests

from moodwire.cli.repeats import Seen
from moodwire.cli.sources.links import lines, messages, reconnecting
from moodwire.cli.sources.record import IDLE, Position, Records
from moodwire.models.errors import MoodwireError

REWIND_MICROSECONDS = 5_000_000

X_FIELDS = {
    "tweet.fields": "created_at,lang,geo,author_id,note_tweet,referenced_tweets",
    "expansions": "author_id,geo.place_id,referenced_tweets.id",
    "user.fields": "location",
    "place.fields": "country_code,full_name,geo,name,place_type",
}


@dataclass(frozen=True, kw_only=True)
class Live:
    bluesky_url: str = "wss://jetstream2.us-east.bsky.network/subscribe"
    """The Jetstream server of the `bluesky` source."""
    mastodon_url: str | None = None
    """Your server, such as https://mastodon.example, for the `mastodon` source."""
    mastodon_token: str | None = field(default=None, repr=False)
    """An access token with the read:statuses scope. Prefer the variable to the flag."""
    mastodon_tag: str | None = None
    """Follow this hashtag, rather than all public posts that the server sees."""
    x_url: str = "https://api.x.com/2/tweets/search/stream"
    """The filtered stream of the `x` source."""
    x_token: str | None = field(default=None, repr=False)
    """An app's bearer token. Prefer the variable to the flag."""
    x_backfill: bool = False
    """After a break, ask X for up to five minutes of missed posts. It needs Enterprise access."""
    stall: float = 45
    """Reconnect to a live source after this many seconds of silence."""

    def check(self, source: str) -> None:
        """Raises unless these settings suffice for the source."""
        if self.stall <= 0:
            raise MoodwireError("--stall takes a number of seconds above 0.")
        if source == "bluesky":
            _address(self.bluesky_url, "--bluesky-url", ("wss", "ws"))
            return
        url, token = (
            (self.x_url, self.x_token)
            if source == "x"
            else (self.mastodon_url, self.mastodon_token)
        )
        variable = f"MOODWIRE_{source.upper()}_TOKEN"
        if not token or not token.isascii() or not token.isprintable():
            raise MoodwireError(f"The {source} source needs a token, on one line, in {variable}.")
        _fit_for_token(url, f"--{source}-url")


class _Commit(msgspec.Struct, frozen=True):
    rev: str = ""
    rkey: str = ""
    operation: str = ""


class _Event(msgspec.Struct):
    did: str
    time_us: int
    commit: _Commit | None = None


class _Identified(msgspec.Struct):
    id: str


class _Tweet(msgspec.Struct):
    data: _Identified


def bluesky(settings: Live, start: Position) -> Iterator[Records]:
    seen, cursor = Seen(), start.offset

    def once() -> Iterator[Records]:
        nonlocal cursor
        query = {"wantedCollections": "app.bsky.feed.post"}
        if cursor:
            query["cursor"] = str(max(cursor - REWIND_MICROSECONDS, 1))
        url = settings.bluesky_url + ("&" if "?" in settings.bluesky_url else "?")
        for raw in messages(url + urlencode(query), settings.stall):
            if raw is None:
                yield IDLE
                continue
            if event := _decode(raw, _Event):
                # What an earlier run sent is not in `seen`, but lies behind its cursor.
                key = (event.did, event.commit or event.time_us)
                if event.time_us <= start.offset or not seen.is_new(key):
                    continue
                # A cursor from the future would mean "live", and skip the gap.
                cursor = max(cursor, min(event.time_us, time.time_ns() // 1000 + 60_000_000))
            yield Records([raw], Position(cursor))

    return reconnecting("Bluesky", once, "--bluesky-url")


def mastodon(settings: Live) -> Iterator[Records]:
    seen = Seen()
    tag = (settings.mastodon_tag or "").removeprefix("#")

    def once() -> Iterator[Records]:
        url = f"{_mastodon_streaming(settings)}/api/v1/streaming/{'hashtag' if tag else 'public'}"
        event = ""
        for line in lines(
            url, {"tag": tag} if tag else {}, settings.mastodon_token, settings.stall
        ):
            name, _, value = line.decode(errors="replace").partition(":")
            value = value.removeprefix(" ")
            if name == "event":
                event = value
            elif name == "data" and event in ("update", "delete"):
                status = _decode(value.encode(), _Identified) if event == "update" else None
                if seen.is_new((event, status.id if status else value)):
                    yield Records([msgspec.json.encode({"event": event, "payload": value})])
            else:
                yield IDLE

    return reconnecting("Mastodon", once, "--mastodon-url and MOODWIRE_MASTODON_TOKEN")


def x(settings: Live) -> Iterator[Records]:
    seen = Seen()
    heard: float | None = None

    def once() -> Iterator[Records]:
        nonlocal heard
        query = dict(X_FIELDS)
        if settings.x_backfill and heard:
            query["backfill_minutes"] = str(min(math.ceil((time.time() - heard + 5) / 60), 5))
        for line in lines(settings.x_url, query, settings.x_token, settings.stall):
            heard = time.time()
            tweet = _decode(line, _Tweet)
            yield Records([line]) if line and (not tweet or seen.is_new(tweet.data.id)) else IDLE

    return reconnecting("X", once, "MOODWIRE_X_TOKEN, your plan, and that the stream has rules")


def _mastodon_streaming(settings: Live) -> str:
    """A server may stream from another host, and a redirect to it would drop the token."""
    home = (settings.mastodon_url or "").rstrip("/")
    answer = requests.get(f"{home}/api/v2/instance", timeout=settings.stall)
    try:
        url = str(answer.json()["configuration"]["urls"]["streaming"] or home)
    except (ValueError, KeyError, TypeError):
        return home
    url = f"http{url[2:]}" if url.startswith("ws") else url
    _fit_for_token(url, "The streaming address that the Mastodon server names")
    return url.rstrip("/")


def _address(url: str | None, setting: str, schemes: tuple[str, str]) -> tuple[str, str]:
    try:
        parts = urlsplit(url or "")
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts.scheme, parts.hostname
    except ValueError:
        pass
    raise MoodwireError(f"{setting} must be a URL that starts with {schemes[0]}://.")


def _fit_for_token(url: str | None, setting: str) -> None:
    scheme, host = _address(url, setting, ("https", "http"))
    try:
        local = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = False
    if scheme == "http" and not local:
        raise MoodwireError(f"{setting} must use https://, or the token would travel in the clear.")


def _decode(raw: bytes, shape: type[Any]) -> Any:
    """What cannot be decoded is passed on all the same, to end as a dead letter."""
    try:
        return msgspec.json.decode(raw, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
