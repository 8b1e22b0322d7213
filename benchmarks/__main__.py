"""Runs the timing benchmarks in turn, and prints their figures beside the goals.

    python -m benchmarks --data DIR [NAME ...]

Each one's whole report goes to standard error. The status is 1 if one fails or a goal is missed.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

SAMPLE = "DIR/raw/v1-sample-2019.jsonl.gz"
ENGLISH = " ".join(f"DIR/raw/v1-emoticon-{side}-2015.jsonl.gz" for side in ("positive", "negative"))
OTHERS = " ".join(f"DIR/raw/v1-sample-{year}.jsonl.gz" for year in (2011, 2013, 2015, 2016))
COST = "cpu_microseconds_a_text"

# For each command: what a figure is, its path in the report or the ratio of two, and its goal.
# Of several figures that match a path with `*`, the worst is shown.
SUITE = {
    f"pipeline {SAMPLE} --passes 9 --json": [
        ("Pipeline, multilingual: times the fastest peer", "ratio_to_fastest_peer", "≥ 2"),
    ],
    f"pipeline {ENGLISH} --passes 9 --json": [
        ("Pipeline, English: times the fastest peer", "ratio_to_fastest_peer", "≥ 2"),
    ],
    f"pipeline {OTHERS} --json": [
        ("Pipeline, on four other years' streams", "ratio_to_fastest_peer", "≥ 2"),
        ("Pipeline: time at ten times the posts, as a multiple", "time_growth", "≤ 10"),
        ("Pipeline: memory at ten times the posts, as a multiple", "memory_growth", "≤ 10"),
    ],
    "library --data DIR": [
        ("`load().score`: times VADER", f"{COST}.vader / {COST}.moodwire", "≥ 3"),
        ("`load().score`: times RoBERTa-base", f"{COST}.roberta / {COST}.moodwire", "≥ 500"),
        ("`load().score`: µs for one text", f"{COST}.moodwire_one_at_a_time", "≤ 200"),
        ("`load().score`: time at ten times the texts, as a multiple", "time_growth", "≤ 10"),
        ("`load().score`: memory at ten times the texts, as a multiple", "memory_growth", "≤ 10"),
    ],
    "score --data DIR --json": [
        ("`score`, JSON Lines: times a VADER script", "jsonl.ratio_to_vader", "≥ 3"),
        ("`score`, CSV: times a VADER script", "csv.ratio_to_vader", "≥ 3"),
        ("`score`: two cores over one", "*.second_core_gain", "≥ 1.5"),
        ("`score`: memory at ten times the rows, as a multiple", "*.memory_growth", "≤ 1.1"),
        ("`score`: time at ten times the rows, as a multiple", "*.time_growth", "≤ 10"),
    ],
    "startup --json": [
        ("`--help`: seconds", "help_seconds", "≤ 0.3"),
        ("`score --text`: seconds", "one_text_seconds", "≤ 1.5"),
        ("`make run`: seconds to the first post", "make_run_seconds", "≤ 20"),
        ("The same, when it first builds `.venv`", "first_make_run_seconds", "≤ 20"),
    ],
    f"feed {SAMPLE} {ENGLISH.split()[0]} --json": [
        ("`feed`: workers kept busy", "*.workers_kept_busy", "≥ 3"),
        ("The same, by its busiest thread", "*.workers_given_free_cores", "≥ 3"),
        ("`feed`: time at ten times the posts, as a multiple", "*.time_growth", "≤ 10"),
        ("`feed`: memory at ten times the posts, as a multiple", "*.memory_growth", "≤ 10"),
    ],
    f"page {SAMPLE} --json": [
        ("Live page and `/metrics`, 100 watches: ms", "100_watches.*.again_ms", "≤ 200"),
        ("The page, when nothing is remembered: ms", "100_watches.page*.first_ms", "≤ 200"),
        ("`/metrics`, when a minute has just ended: ms", "100_watches.new_minute_ms", "≤ 200"),
        ("`/metrics`, a worker's first scrape: ms", "100_watches.metrics.first_ms", "≤ 200"),
        (
            "`/metrics`: time at ten times the watches, as a multiple",
            "100_watches.new_minute_ms / 10_watches.new_minute_ms",
            "≤ 10",
        ),
        ("The stream's speed while it is watched, as a share", "under_load.share", "≥ 0.95"),
    ],
    f"latency {SAMPLE} --json": [
        ("Produce to scored at 100 a second: p99 in ms", "100_a_second.p99_ms", "≤ 50"),
        ("The same at half of full load", "half_load.p99_ms", "≤ 250"),
    ],
    "growth --json": [
        ("The worst text or file: time at ten times the size, as a multiple", "worst", "≤ 30"),
    ],
}


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, f"{path}.{name}" if path else name)
    else:
        yield path, value


def row(report: dict[str, Any], title: str, paths: str, goal: str) -> tuple[str, bool]:
    worst, bound = min if goal[0] == "≥" else max, float(goal[1:])
    found = [
        [value for path, value in leaves(report) if fnmatch(path, pattern)]
        for pattern in paths.split(" / ")
    ]
    if not all(found):
        return f"| {title} | | {goal} | not measured |", False
    figure = worst(found[0]) / (found[1][0] if found[1:] else 1)
    met = worst(figure, bound) == bound
    return f"| {title} | {round(figure, 2):,g} | {goal} | {'met' if met else 'missed'} |", met


def main() -> None:
    known = list(dict.fromkeys(command.split()[0] for command in SUITE))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these of {known}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"{min(unknown)} is not one of {', '.join(known)}")
    lines, good = ["| What | Measured | Goal | |", "|---|--:|--:|---|"], True
    for command, goals in SUITE.items():
        words = [word.replace("DIR", str(options.data)) for word in command.split()]
        if words[0] in (options.names or known):
            print(f"python -m benchmarks.{command}", file=sys.stderr)
            module = [sys.executable, "-m", f"benchmarks.{words[0]}", *words[1:]]
            done = subprocess.run(module, stdout=subprocess.PIPE, text=True)
            print(done.stdout, file=sys.stderr)
            rows = [row(json.loads(done.stdout or "{}"), *goal) for goal in goals]
            lines += [line for line, _ in rows]
            if done.returncode:
                lines.append(f"| `benchmarks.{words[0]}` | | | failed |")
            good = good and not done.returncode and all(met for _, met in rows)
    print(*lines, sep="\n")
    sys.exit(not good)


if __name__ == "__main__":
    main()
