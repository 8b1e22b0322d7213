"""Mastodon's statuses, whose content is HTML."""

import re
from typing import Annotated, Any

import msgspec

from moodwire.models.entities import unescape
from moodwire.stream.payloads.limits import MAX_TEXT_LENGTH, Id, Name, Refusal
from moodwire.stream.payloads.times import read_time
from moodwire.stream.posts import Post

# Mastodon sanitizes content down to a few well-formed tags, so a pattern is enough to strip them.
_BLOCK_END = re.compile(r"</(?:p|blockquote|pre|ul|ol|h[1-6])>\s*", re.IGNORECASE)
_LINE_END = re.compile(r"<br ?/?>|</li>", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")

# Markup makes a link or a mention several times longer than it reads.
_Html = Annotated[str, msgspec.Meta(max_length=10 * MAX_TEXT_LENGTH)]


class _Account(msgspec.Struct, gc=False):
    id: Id | None = None


class _Content(msgspec.Struct, gc=False):
    id: Id | None = None
    content: _Html | None = None
    language: Name | None = None


class _Status(_Content):
    created_at: str | int | None = None
    account: _Account | None = None
    reblog: _Content | None = None


def read_status(payload: Any) -> Post:
    status = msgspec.convert(payload, _Status)
    source = status.reblog or status
    if source.content is None:
        raise Refusal("missing_text", "The text is missing: the Mastodon status has no content.")
    text = _plain_text(source.content)
    if len(text) > MAX_TEXT_LENGTH:
        raise Refusal(
            "too_long", f"The status is too long: the limit is {MAX_TEXT_LENGTH:,} characters."
        )
    return Post(
        text,
        None if status.id is None else str(status.id),
        read_time(status.created_at),
        source.language,
        repost=status.reblog is not None,
        author=str(status.account.id) if status.account and status.account.id else None,
    )


def _plain_text(content: str) -> str:
    lines = _LINE_END.sub("\n", _BLOCK_END.sub("\n\n", content))
    return unescape(_TAG.sub("", lines)).strip()
