"""The records of JSON Lines, and of JSON arrays and indented JSON, one at a time."""

import re
from collections.abc import Iterator

from moodwire.models.errors import MoodwireError
from moodwire.stream.files.lines import Lines, whole_lines
from moodwire.stream.files.record import FileRecord, broken
from moodwire.stream.payloads.limits import MAX_RECORD_BYTES, TOO_LARGE
from moodwire.stream.posts import Unreadable

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_TO_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING})*+')
_SCALAR = re.compile(rf"{_STRING}|.[^\s,\]]*+")
_BETWEEN = re.compile(r"[\s,]*+")
_UNCLOSED = Unreadable("invalid_json", "The JSON array is never closed: the file is cut short.")


def json_lines(pieces: Lines) -> Iterator[FileRecord]:
    for number, line in whole_lines(pieces):
        if len(line) > MAX_RECORD_BYTES + 1:
            yield broken(number, TOO_LARGE, line)
        elif line := line.strip():
            yield FileRecord(number, line.encode("utf-8", "surrogateescape"))


def json_values(pieces: Lines, title: str) -> Iterator[FileRecord]:
    """Each element of an outer array, and each value outside one.

    Only brackets and strings are followed, so a value that is broken inside fails alone.
    """
    parts: list[str] = []
    depth = size = first = number = 0
    in_array, rest = False, ""
    nth = opened = 0
    for number, piece in pieces:
        text, rest, at = rest + piece, "", 0
        # A token may go on in the next piece of a very long line.
        cut = len(piece) > MAX_RECORD_BYTES and piece[-1] != "\n"
        while True:
            if not depth:
                at = _end(_BETWEEN, text, at)
                if at == len(text):
                    break
                if text[at] == ("]" if in_array else "["):
                    in_array, at, opened = not in_array, at + 1, number
                    continue
                nth = max(nth, 1) + 1 if first == number else int(opened == number)
                first, size = number, 0
                if text[at] not in "{[":
                    end = _end(_SCALAR, text, at)
                    if cut and (end == len(text) or _open_string(text, at)):
                        rest, nth = text[at:], nth - 1
                        break
                    yield _record(first, nth, text[at:end])
                    at = end
                    continue
            end, depth = _scan(text, at, depth, cut)
            parts.append(text[at:end])
            size, at = size + end - at, end
            if depth:
                rest = text[at:]
                break
            yield _record(first, nth, "".join(parts))
            parts.clear()
        if max(size if depth else 0, len(rest)) > MAX_RECORD_BYTES:
            raise MoodwireError(
                f"{title}, line {first:,}: a JSON value does not end within "
                f"{MAX_RECORD_BYTES:,} bytes, the limit for one record. The rest was not read."
            )
    if parts or rest:
        yield _record(first, nth, "".join(parts) + rest)
    elif in_array:
        yield broken(number, _UNCLOSED, "")


def _scan(text: str, at: int, depth: int, cut: bool) -> tuple[int, int]:
    """Go on to where the brackets balance, or as far as the text allows."""
    while (at := _end(_TO_BRACKET, text, at)) < len(text):
        if text[at] == '"':
            # A string that its line does not close is broken, and takes the line with it.
            return (at if cut else len(text)), depth
        depth += 1 if text[at] in "{[" else -1
        at += 1
        if not depth:
            break
    return at, depth


def _open_string(text: str, at: int) -> bool:
    return text[at] == '"' and not re.compile(_STRING).match(text, at)


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def _record(line: int, nth: int, value: str) -> FileRecord:
    if value.startswith('"'):
        value = f'{{"text":{value}}}'
    return FileRecord(line, value.encode("utf-8", "surrogateescape"), nth=nth)
