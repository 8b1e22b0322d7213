"""`moodwire score` beside a plain VADER script, on the same rows, as JSON Lines and as CSV.

    python -m benchmarks.score --data DIR --json

The rows are distinct Sentiment140 tweets, each with an id. Every run is a whole process, start
included, that writes to a file. A run on a tenth of the rows shows whether memory grows.
"""

import argparse
import csv
import gzip
import json
import os
import statistics
import subprocess
import sys
import time
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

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


def run(command: list[str], cores: int, rows: int, out: Path) -> dict[str, float]:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    # Unbuffered output would slow the script, which writes row by row.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    start = time.perf_counter()
    with out.open("wb") as file:
        child = subprocess.Popen(
            command, stdout=file, env=env, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
        )
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    with out.open("rb") as file:
        written = sum(1 for _ in file)
    if status or written < rows:
        sys.exit(f"{command} ended with status {status}, after {written} of {rows} rows.")
    return {
        "seconds": round(seconds, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "rows_per_second": round(rows / seconds),
        "peak_mb": round(usage.ru_maxrss / 1024),
    }


def compare(data: Path, rows: int, form: str, folder: Path) -> dict[str, Any]:
    path, out = write_rows(data, rows, folder / f"rows.{form}"), folder / "out"
    tenth = write_rows(data, rows // 10, folder / f"tenth.{form}")
    score = [*MOODWIRE, "score", "--csv" if form == "csv" else "--json"]
    vader = run([*VADER, str(path)], 1, rows, out)
    one, two = (run([*score, str(path)], cores, rows, out) for cores in (1, 2))
    return {
        "vader": vader,
        "one_core": one,
        "two_cores": two,
        "two_cores_tenth": run([*score, str(tenth)], 2, rows // 10, out),
        "ratio_to_vader": round(vader["cpu_seconds"] / one["cpu_seconds"], 2),
        "second_core_gain": round(one["seconds"] / two["seconds"], 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        one_text = [*MOODWIRE, "score", "--text", "what a day :)"]
        # The first run may have to compile the kernels.
        starts = [run(one_text, 2, 1, folder / "out")["seconds"] for _ in range(4)][1:]
        report: dict[str, Any] = {
            "rows": arguments.rows,
            "one_text_seconds": statistics.median(starts),
        }
        for form in ("jsonl", "csv"):
            report[form] = compare(arguments.data, arguments.rows, form, folder)
    print(json.dumps(report, indent=None if arguments.json else 2))


if __name__ == "__main__":
    main()
