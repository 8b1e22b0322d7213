"""`moodwire score`: a file or a text through the worker's step, with no servers."""

import gc
import json as jsonlib
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from moodwire.cli import forks, terminal
from moodwire.cli.model_choice import ModelChoice
from moodwire.cli.options import section
from moodwire.cli.score_output import Csv, JsonLines, Renderer, Table
from moodwire.cli.terminal import BAD_ROWS
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileOptions, FileRecord, InputFile


def score(
    file: Path | None = None,
    /,
    *,
    text: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    json: bool = False,
    csv: bool = False,
    explain: bool = False,
    watches: Path | None = None,
    geojson: Path | None = None,
    model: Annotated[ModelChoice, section("Model")] = ModelChoice(),
    options: Annotated[FileOptions, section("Reading files")] = FileOptions(),
) -> int:
    """Score a file or a text, with no servers.

    Writes one record a post, in the input's order: a table on a terminal, or else JSON Lines.
    Bad rows are reported on standard error, the rest are scored, and the exit status is 3.

    Parameters
    ----------
    file
        JSON Lines, JSON, CSV, TSV or plain text, packed or not. By default, standard input.
    text
        A text to score, in place of a file. It may be given several times.
    json
        Write JSON Lines, even to a terminal.
    csv
        Write CSV: the input's columns, then the results.
    explain
        Add each member's vote, and the words that moved the score.
    watches
        A file of watches.
    geojson
        A GeoJSON file with regions of your own.
    """
    if json and csv:
        raise MoodwireError("Give --json or --csv, not both.")
    if text and file:
        raise MoodwireError("Give a file or --text, not both.")
    if not text and not file and sys.stdin.isatty():
        raise MoodwireError('Give a file, or a text such as --text "what a day :)".')

    with ExitStack() as stack:
        records: Iterable[FileRecord]
        source = None
        if text:
            payloads = (jsonlib.dumps({"text": each}).encode() for each in text)
            records = [FileRecord(number, raw) for number, raw in enumerate(payloads, 1)]
            options = FileOptions()
        else:
            records = source = stack.enter_context(InputFile(file or "-", options))
        _tune_process()
        # Late, so that a mistake in the command or the header is reported at once.
        from moodwire.cli.score_batches import Batches, Nowhere
        from moodwire.stream.payloads import PayloadReader
        from moodwire.stream.regions import Locator
        from moodwire.stream.step import Step
        from moodwire.stream.watches import Watches

        bundle, on_terminal = model.load(), sys.stdout.isatty()
        output: Renderer
        if csv:
            columns = source.header.names if source and source.header else None
            output = Csv(columns, bundle.version, explain=explain, on_terminal=on_terminal)
        else:
            output = Table() if on_terminal and not json else JsonLines(on_terminal=on_terminal)
        placed = source and (source.may_name_places or geojson)
        step = Step(
            reader=PayloadReader(options),
            bundle=bundle,
            locator=Locator(geojson) if placed else Nowhere(),
            watches=Watches(watches),
        )
        title, cores = (source.title, forks.cores()) if source else ("--text", 1)
        batches = stack.enter_context(Batches(step, output, title, explain=explain, cores=cores))
        if source:
            stack.enter_context(terminal.progress(source, show=not on_terminal))
            if source.source.size is None:
                source.source.before_waiting = batches.flush
        batches.run(records)
    return BAD_ROWS if batches.bad else 0


def _tune_process() -> None:
    """Together these save a third of the start."""
    # No kernel uses BLAS, whose threads spin, and which Numba imports SciPy to look for.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    # Imports and batches leave few cycles, so a whole batch may pass between collections.
    gc.set_threshold(50_000)
