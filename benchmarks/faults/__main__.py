"""Feeds numbered posts through three workers on real Kafka and Redis, and injects faults.

    python -m benchmarks.faults --seed 1 --rounds 20 --json

A round is one fault. Its recovery lasts from the fault's end until no worker is unhealthy and
every partition has counted a post sent after that end. Then the feed rests, and plain clients
audit all that was sent so far. The drill stops at the first round that fails, with status 1.

Workers run with their default timeouts. A seed fixes the faults and their order, not the timing.
"""

import argparse
import logging
import random
import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.faults.audit import Findings
from benchmarks.faults.cluster import Failure
from benchmarks.faults.faults import FAULTS
from benchmarks.faults.posts import Posts
from benchmarks.faults.stage import Stage
from benchmarks.rig import parser_for, run

RECOVERY_SECONDS = 30

log = logging.getLogger("drill")


def play(stage: Stage, name: str) -> float:
    """Returns the seconds of recovery."""
    stage.said, stage.feed.flowing = "", True
    time.sleep(stage.chance.uniform(0.5, 1.5))
    with contextmanager(FAULTS[name])(stage):
        ended = time.monotonic()
        stage.recover()
        return time.monotonic() - ended


def drill(options: argparse.Namespace, home: Path) -> dict[str, Any]:
    chance = random.Random(options.seed)
    possible = [name for name in sorted(FAULTS) if options.brokers > 1 or "leader" not in name]
    deck = options.fault or chance.sample(possible, len(possible))
    if not set(deck) <= set(possible):
        raise SystemExit("A leader can be lost only with three brokers.")
    plan = [deck[number % len(deck)] for number in range(options.rounds or len(deck))]
    brokers, posts = options.brokers, Posts(options.seed, options.data)
    rounds: list[tuple[str, float]] = []
    findings, failures = Findings([], []), []
    with ExitStack() as stack:
        if options.logs:
            others = shutil.ignore_patterns("data", "appendonlydir", "workspaces")
            stack.callback(shutil.copytree, home, options.logs, ignore=others, dirs_exist_ok=True)
        stage = Stage(
            stack, home, chance, posts, brokers=brokers, rate=options.rate, mutation=options.mutate
        )
        try:
            findings = stage.settle()
            for name in plan:
                log.info("Round %d: %s", len(rounds) + 1, name)
                rounds.append((name, round(play(stage, name), 1)))
                log.info("Recovered in %.1f s", rounds[-1][1])
                if any(findings := stage.settle()):
                    break
        except Failure as failure:
            failures.append(str(failure))
    failures += [f"Lost: {line}" for line in findings.lost[:3]] + findings.miscounted[:3]
    failures += [f"{name} took {took} s." for name, took in rounds if took > RECOVERY_SECONDS]
    return {
        "seed": options.seed,
        "brokers": brokers,
        "inputs": len(stage.feed.inputs),
        "faults": len(rounds),
        "lost": len(findings.lost),
        "miscounted": len(findings.miscounted),
        "repeats": stage.audit.repeats,
        "reported_gaps": len(stage.audit.expired),
        "longest_recovery_seconds": max((took for _, took in rounds), default=0),
        "longest_stop_seconds": round(stage.workers.longest_stop, 1),
        "recoveries": {f"{n} {name}": took for n, (name, took) in enumerate(rounds, 1)},
        "worker_exits": stage.workers.exits,
        "failures": failures,
    }


def main() -> None:
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--rounds", type=int, help="by default, each fault once")
    add("--brokers", type=int, choices=(1, 3), default=3, help="with 1, no leader is lost")
    add("--data", type=Path, help="take real tweets from DATA/raw/v1-sample-*.jsonl.gz")
    add("--fault", nargs="+", choices=sorted(FAULTS), metavar="NAME", help="of: %(choices)s")
    add("--rate", type=float, default=20, help="records a second (%(default)s)")
    mutations = ("none", "no-mark", "early-ack")
    add("--mutate", choices=mutations, default="none", help="break the workers, to see it fail")
    add("--logs", type=Path, help="keep the workers' and the servers' logs in this folder")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level="INFO")
    run(parser, drill)


if __name__ == "__main__":
    main()
