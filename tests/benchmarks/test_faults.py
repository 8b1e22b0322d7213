"""A short fault drill passes, and fails on workers that are broken on purpose."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from moodwire.cli.local.process import Child

DRILLS = {
    "none": [
        *("killed_counted", "expired_unread", "connections_cut", "redis_lost_a_second"),
        *("poison", "broker_restarted", "offsets_advanced", "redis_empty"),
    ],
    "no-mark": ["connections_cut"],
    "early-ack": ["killed_scored"],
}


@pytest.fixture(scope="module")
def drill():
    """Waits for one drill's report. They all run at once, since they mostly wait."""
    with ExitStack() as stack:
        options = {"cwd": Path(__file__).parents[2], "stdout": subprocess.PIPE}
        command = [sys.executable, "-m", "benchmarks.faults", "--json", "--brokers=1"]
        children = {
            mutation: stack.enter_context(
                Child("drill", [*command, "--mutate", mutation, "--fault", *faults], **options)
            )
            for mutation, faults in DRILLS.items()
        }

        def report(mutation):
            with children[mutation].process.stdout as output:
                found = json.load(output)
            return found, children[mutation].process.wait()

        yield report


def test_nothing_is_lost_or_miscounted(drill):
    found, _ = drill("none")
    # How long a recovery takes depends on the machine, and is left to the full drill.
    slow = re.compile(r"\w+ took [\d.]+ s\.").fullmatch
    assert [failure for failure in found["failures"] if not slow(failure)] == []
    assert (found["faults"], found["lost"], found["miscounted"]) == (len(DRILLS["none"]), 0, 0)
    assert found["reported_gaps"] > 0


def test_without_the_mark_a_lost_reply_counts_posts_twice(drill):
    found, status = drill("no-mark")
    assert (status, found["faults"], found["lost"]) == (1, 1, 0)
    assert found["miscounted"] > 0


def test_with_an_early_acknowledgement_a_kill_loses_posts(drill):
    found, status = drill("early-ack")
    assert (status, found["faults"]) == (1, 1)
    assert found["lost"] > 0
