"""How long a user waits: for help, for one text's score, and for `make run` to score a post.

    python -m benchmarks.startup --json

`make run` runs twice in a copy of this checkout, with an empty home folder for its state. The first
run also builds `.venv`. Fill the cache of downloads and kernels beforehand, with `make run`. What
compiling the kernels adds, once for each version, is timed apart.
"""

import argparse
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from benchmarks import rig
from moodwire.cli.local.process import Child
from moodwire.cli.options import PREFIX

ROOT = Path(__file__).parent.parent
SCORED = re.compile(r": [1-9][\d,]* scored,")


def copy_of_checkout(folder: Path) -> Path:
    listed = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True)
    for name in listed.splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, folder / name)
    return folder


def to_first_post(checkout: Path, env: dict[str, str]) -> float:
    log, start = checkout / "run.log", time.perf_counter()
    with Child("make run", ["make", "run"], log, cwd=checkout, env=env) as make:
        make.wait_until(lambda: SCORED.search(log.read_text()), 600)
        seconds = time.perf_counter() - start
        os.killpg(make.process.pid, signal.SIGINT)
        make.process.wait()
    return round(seconds, 1)


def median_seconds(command: list[str | Path], env: dict[str, str], runs: int = 5) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, env=env, check=True)
        seconds.append(time.perf_counter() - start)
    return round(statistics.median(seconds), 2)


def measure(_: argparse.Namespace, home: Path) -> dict[str, Any]:
    env = {k: v for k, v in os.environ.items() if not k.startswith((PREFIX, "PYTHON"))}
    env[f"{PREFIX}HOME"] = str(home / "state")
    checkout = copy_of_checkout(home / "checkout")
    moodwire = checkout / ".venv" / "bin" / "moodwire"
    one_text = [moodwire, "score", "--text", "what a day :)"]
    return {
        "first_make_run_seconds": to_first_post(checkout, env),
        "make_run_seconds": to_first_post(checkout, env),
        "help_seconds": median_seconds([moodwire, "--help"], env),
        "one_text_seconds": median_seconds(one_text, env),
        "compiling_seconds": median_seconds(one_text, env | {"NUMBA_CACHE_DIR": str(home)}, 1),
    }


if __name__ == "__main__":
    rig.run(rig.parser_for(__doc__), measure)
