"""`moodwire score` beside a plain VADER script, as JSON Lines and as CSV.

    python -m benchmarks.score --data DIR --json

The rows are distinct Sentiment140 tweets, in random order, each with an id. Every run is a whole
process, start included, that writes to a file. The script, which starts at once and keeps an even
pace, reads the first tenth. Moodwire reads that tenth too, to show whether its memory grows.
The runs take turns, and each figure is the median of its passes.
"""

import argparse
import csv
import gzip
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks import rig
from moodwire.cli.local.process import MOODWIRE

VADER = [sys.executable, str(Path(__file__).with_name("plain_vader.py"))]


def write_rows(data: Path, count: int, path: Path) -> Path:
    parts = sorted((data / "labelled").glob("sentiment140-part*.train.jsonl.gz"))
    lines = islice(chain.from_iterable(map(gzip.open, parts)), count)
    rows = ((str(10**18 + number), json.loads(line)["text"]) for number, line in enumerate(lines))
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows(chain([("id", "text")], rows))
        else:
            file.writelines(json.dumps({"id": id, "text": text}) + "\n" for id, text in rows)
    return path


def memory(pid: int) -> int:
    """Of a process and its forks, with each page that they share counted once."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return sum(each.memory_full_info().pss for each in [process, *process.children()])
    return 0


def run(command: list[str], cores: int, rows: int, out: Path) -> dict[str, float]:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    # Unbuffered output would slow the script, which writes row by row.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    start, before, peak = time.perf_counter(), os.times(), 0
    with out.open("wb") as file:
        child = subprocess.Popen(
            command, stdout=file, env=env, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
        )
        while child.poll() is None:
            peak = max(peak, memory(child.pid))
            with suppress(subprocess.TimeoutExpired):
                # Looking costs CPU time, which only a run on every core would miss.
                child.wait(max(0.25, (time.perf_counter() - start) / 3))
    seconds, after = time.perf_counter() - start, os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])  # The user and system time of children.
    with out.open("rb") as file:
        written = sum(1 for _ in file)
    if child.returncode or written < rows:
        sys.exit(f"{command} ended with status {child.returncode}, at {written} of {rows} rows.")
    return {
        "rows_per_second": round(rows / seconds),
        "rows_per_cpu_second": round(rows / cpu),
        "peak_mb": round(peak / 2**20),
    }


def compare(options: argparse.Namespace, form: str, folder: Path) -> dict[str, Any]:
    data, rows, passes = options.data, options.rows, options.passes
    path, out = write_rows(data, rows, folder / f"rows.{form}"), folder / "out"
    tenth = write_rows(data, rows // 10, folder / f"tenth.{form}")
    score = [*MOODWIRE, "score", "--csv" if form == "csv" else "--json"]
    contestants = [
        ([*VADER, str(tenth)], 1, rows // 10),
        ([*score, str(path)], 1, rows),
        ([*score, str(path)], 2, rows),
        ([*score, str(tenth)], 2, rows // 10),
    ]
    turns = [[run(*each, out) for each in contestants] for _ in range(passes)]
    vader, one, two, small = (
        {name: median(each[name] for each in runs) for name in runs[0]}
        for runs in zip(*turns, strict=True)
    )
    return {
        "vader": vader,
        "one_core": one,
        "two_cores": two,
        "two_cores_tenth": small,
        "ratio_to_vader": round(one["rows_per_cpu_second"] / vader["rows_per_cpu_second"], 2),
        "second_core_gain": round(two["rows_per_second"] / one["rows_per_second"], 2),
        "time_growth": round(10 * small["rows_per_second"] / two["rows_per_second"], 2),
        "memory_growth": round(two["peak_mb"] / small["peak_mb"], 2),
    }


def measure(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    # A first run may have to compile the kernels.
    subprocess.run([*MOODWIRE, "score", "--text", "hi"], stdout=subprocess.DEVNULL, check=True)
    found = {form: compare(options, form, folder) for form in ("jsonl", "csv")}
    return {"rows": options.rows, **found}


def main() -> None:
    parser = rig.parser_for(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--passes", type=int, default=3)
    rig.run(parser, measure)


if __name__ == "__main__":
    main()
