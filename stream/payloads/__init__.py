"""Raw records in, posts out, whatever the platform."""

from moodwire.stream.payloads.fields import Fields
from moodwire.stream.payloads.limits import MAX_RECORD_BYTES, MAX_TEXT_LENGTH, Cause
from moodwire.stream.payloads.reader import PayloadReader

__all__ = ["MAX_RECORD_BYTES", "MAX_TEXT_LENGTH", "Cause", "Fields", "PayloadReader"]
