"""How much a record may hold, and the causes for which one is refused."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import msgspec

from moodwire.stream.posts import Item, Unreadable

# A page of 500 tweets with every expansion is about 3 MB, and X's longest post 25,000 characters.
MAX_RECORD_BYTES = 8 * 1024 * 1024
MAX_TEXT_LENGTH = 100_000
MAX_NAME_LENGTH = 1000
MAX_PAGE_POSTS = 10_000

Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]
Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]
Id = Name | int

Cause = Literal[
    "invalid_json",
    "invalid_utf8",
    "invalid_time",
    "invalid_row",
    "wrong_type",
    "missing_text",
    "too_large",
    "too_long",
    "too_deep",
]


class Refusal(Exception):
    """Raised where the fault is seen; the reader turns it into an `Unreadable`."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.item = Unreadable(cause, reason)


FAULTS = (Refusal, msgspec.ValidationError)

TOO_LARGE = Unreadable(
    "too_large", f"The record is too large: the limit is {MAX_RECORD_BYTES:,} bytes."
)
TOO_DEEP = Unreadable("too_deep", "The record's JSON is nested too deeply.")


def unreadable(fault: Refusal | msgspec.ValidationError) -> Unreadable:
    if isinstance(fault, Refusal):
        return fault.item
    if "`str` of length <=" in str(fault):
        return Unreadable("too_long", f"A field is too long: {fault}.")
    return Unreadable("wrong_type", f"A field has the wrong type: {fault}.")


def read_page(entries: Sequence[Any], read: Callable[[Any], Sequence[Item]]) -> Sequence[Item]:
    """Every entry that can be read, and the first fault: its dead letter holds the whole page."""
    if len(entries) > MAX_PAGE_POSTS:
        raise Refusal("too_large", f"The page is too large: the limit is {MAX_PAGE_POSTS:,} posts.")
    items: list[Item] = []
    failed = False
    for entry in entries:
        try:
            found = read(entry)
        except FAULTS as fault:
            found = (unreadable(fault),)
        for item in found:
            if not (failed and isinstance(item, Unreadable)):
                items.append(item)
                failed = failed or isinstance(item, Unreadable)
    return items


def shown(value: object) -> str:
    """A value, short enough for a message and with its control characters spelled out."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:59]}…"
