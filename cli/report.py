"""Printing the reports of `evaluate`, `train` and `models`. No text in them is read as markup."""

import json
from collections.abc import Sequence

import msgspec
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from moodwire.cli.terminal import safe
from moodwire.trainer.verdict import NAMES, Comparison


def print_json(value: object) -> None:
    """In ASCII, so that no post's text can act on a terminal."""
    print(json.dumps(msgspec.to_builtins(value)))


def print_line(line: str) -> None:
    print(safe(line))


def print_table(names: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(*(Column(name, overflow="fold") for name in names), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(safe(cell)) for cell in row))
    if rows:
        Console().print("", table)


def print_figures(figures: Sequence[Comparison]) -> None:
    print_table(
        ["Check", "Posts", "Base", "Before", "After", "Change"],
        [
            [
                NAMES[each.check],
                f"{each.posts:,}",
                *(f"{share:.1%}" for share in (each.base, each.serving, each.candidate)),
                each.change,
            ]
            for each in figures
        ],
    )
