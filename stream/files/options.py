"""What a user can say about a file."""

from dataclasses import dataclass
from typing import Literal

from moodwire.stream.payloads import Fields

Format = Literal["jsonl", "json", "csv", "tsv", "text"]


@dataclass(frozen=True, kw_only=True)
class FileOptions(Fields):
    format: Format | None = None
    """The input's format, where its name and first lines do not tell."""
    encoding: str = "utf-8-sig"
    """The input's character encoding, such as cp1252 or utf-16."""
    columns: str | None = None
    """Names for the columns of a table that has no header, such as id,label,text."""
