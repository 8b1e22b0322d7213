"""Scored posts as JSON Lines, as CSV, and as a table for a terminal."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast

import msgspec

from moodwire.cli.terminal import COLOURS, region_of, safe, signed
from moodwire.stream.records import Scored

if TYPE_CHECKING:
    from moodwire.models.bundle import Explanation

Cells = Sequence[list[str] | None]
Explanations = Sequence["Explanation | None"] | None

_SHOWN_WORDS = 8


class Renderer(Protocol):
    def opening(self) -> bytes: ...

    def render(self, posts: list[Scored], cells: Cells, explanations: Explanations) -> bytes:
        """The three run in parallel. An unknown post has no explanation."""


class JsonLines:
    def __init__(self, *, on_terminal: bool) -> None:
        self._on_terminal = on_terminal

    def opening(self) -> bytes:
        return b""

    def render(self, posts: list[Scored], cells: Cells, explanations: Explanations) -> bytes:
        records: Sequence[object] = posts
        if explanations is not None:
            records = [
                msgspec.to_builtins(post) | {"explanation": explanation}
                for post, explanation in zip(posts, explanations, strict=True)
            ]
        lines = msgspec.json.Encoder().encode_lines(records)
        if self._on_terminal:
            # JSON must escape only some of the characters that a terminal acts on.
            escaped = (
                c if c == "\n" or safe(c) == c else json.dumps(c)[1:-1] for c in lines.decode()
            )
            return "".join(escaped).encode()
        return lines


class Csv:
    """A table's own columns, or else a post's, and then the results."""

    _POST = ("id", "time", "lang", "text", "repost")
    _RESULTS = (
        *("label", "score", "grade", "p_negative", "p_neutral", "p_positive", "auto_label"),
        *("country", "state", "watches", "model"),
    )

    def __init__(
        self, columns: Sequence[str] | None, model: str, *, explain: bool, on_terminal: bool
    ) -> None:
        self._model = _cell(model)
        self._own_cells, self._on_terminal = columns is not None, on_terminal
        self._names = list(columns or self._POST)
        for name in (*self._RESULTS, *(("votes", "words") if explain else ())):
            while name in map(str.casefold, self._names):
                name = f"moodwire_{name}"
            self._names.append(name)

    def opening(self) -> bytes:
        return self._encode([",".join(map(_cell, self._names))])

    def render(self, posts: list[Scored], cells: Cells, explanations: Explanations) -> bytes:
        # A column at a time: the csv module would take a quarter of the command's time.
        own = cast("list[list[str]]", cells) if self._own_cells else map(_post_cells, posts)
        columns = [*map(_column, zip(*own, strict=True)), _results(posts)]
        columns += [_column([";".join(post.watches) for post in posts]), [self._model] * len(posts)]
        if explanations is not None:
            columns += [
                _column([part(why) if why else "" for why in explanations])
                for part in (_votes, _words)
            ]
        return self._encode(list(map(",".join, zip(*columns, strict=True))))

    def _encode(self, lines: list[str]) -> bytes:
        text = "\r\n".join([*(map(safe, lines) if self._on_terminal else lines), ""])
        # A column that is only passed through keeps even the bytes that are not UTF-8.
        return text.encode(errors="surrogateescape")


def _post_cells(post: Scored) -> list[str]:
    time = post.time.isoformat().replace("+00:00", "Z") if post.time else ""
    return [post.id, time, post.lang or "", post.text, str(post.repost).lower()]


def _results(posts: list[Scored]) -> list[str]:
    """The cells from a post's label to its state. None needs quotes, so JSON can write them."""
    rows = [
        (
            post.label,
            post.score,
            post.grade,
            post.probs and post.probs.negative,
            post.probs and post.probs.neutral,
            post.probs and post.probs.positive,
            post.auto_label,
            post.region and post.region.country,
            post.region and post.region.state,
        )
        for post in posts
    ]
    lines = msgspec.json.Encoder().encode_lines(rows)
    return lines.replace(b"null", b"").translate(None, b'[]"').decode().split()


def _column(cells: Sequence[str]) -> Sequence[str]:
    """Ids, counts and codes are plain, and one look at all of them shows it."""
    return cells if ("0" + "".join(cells)).isalnum() else list(map(_cell, cells))


_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]\d++(?:[.,]\d++)?(?:[eE][+-]?\d++)?")


def _cell(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    first = text[:1]
    # Half of all tweets begin with a mention, and need not wait for the patterns.
    if first == "@" or (
        not first.isalnum() and _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    ):
        text = f"'{text}"
    if '"' in text:
        return '"' + text.replace('"', '""') + '"'
    # Spreadsheets in much of the world split on semicolons.
    plain = not ("," in text or ";" in text or "\n" in text or "\r" in text or "\t" in text)
    return text if plain else f'"{text}"'


class Table:
    """Columns of fixed width, so that each row can be shown as soon as it is scored."""

    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(highlight=False, markup=False, emoji=False)

    def opening(self) -> bytes:
        return self._line(("label     score  region  text", "bold"))

    def render(self, posts: list[Scored], cells: Cells, explanations: Explanations) -> bytes:
        lines = []
        for post, why in zip(posts, explanations or [None] * len(posts), strict=True):
            mood = f"{post.label:8}  {signed(post.score):5}", COLOURS[post.label]
            lines.append(self._line(mood, (f"  {region_of(post):6}  {post.text}", "")))
            if why:
                lines.append(self._line((f"{'votes':>23}  ", "dim"), (_votes(why), "")))
                lines.append(self._line((f"{'words':>23}  ", "dim"), (_words(why), "")))
        return b"".join(lines)

    def _line(self, *parts: tuple[str, str]) -> bytes:
        from rich.text import Text

        line = Text.assemble(*((safe(text[:1000]), style) for text, style in parts))
        with self._console.capture() as captured:
            self._console.print(line, no_wrap=True, overflow="ellipsis")
        return captured.get().encode(self._console.encoding, "replace")


def _votes(why: "Explanation") -> str:
    return ", ".join(f"{name} {p.positive - p.negative:+.2f}" for name, p in why.members.items())


def _words(why: "Explanation") -> str:
    return ", ".join(f"{word} {move:+.2f}" for word, move in why.words[:_SHOWN_WORDS])
