"""What the trainer learns from real posts: `python -m benchmarks.learning COMMAND --data DIR`.

    slang     two invented words among 20,000 real posts
    stream    text-emoji-2023 through ten refits, and what the human-labelled sets lose
    poison    flipped labels, one class, and one author's flood
    cost      the time and memory of one refit on 200,000 posts
    nothing   bundles trained from nothing, by the number of posts seen

All but the last run the commands on real Kafka and Redis. Each prints JSON, with `holds` to say
whether the promise was kept.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from moodwire.cli.local.process import MOODWIRE
from moodwire.cli.local.servers import Kafka, Redis
from moodwire.cli.options import PREFIX, variables
from moodwire.models import load
from moodwire.models.bundle import Bundle
from moodwire.models.carriers import auto_labels
from moodwire.models.store import Store
from moodwire.stream.connection import Connection
from moodwire.stream.workspace import Workspace
from moodwire.trainer import gate
from moodwire.trainer.evaluation import evaluate
from moodwire.trainer.examples import Example, distinct, hold_out
from moodwire.trainer.starter.data import read_posts, read_split

Report = dict[str, Any]

SLANG = {"zorbly": (":)", "positive"), "grexish": (":(", "negative")}
NEW_SENTENCES = (
    *("that was so {}", "the meeting today was {}", "my new phone is really {}"),
    *("what a {} afternoon", "this train is {}", "the report that came out on Monday is {}"),
)
SPLITS = {
    "val": ("tweeteval.val", "umsab.val", "semeval2018-valence.val"),
    "test": (
        *("tweeteval.test", "sts.test", "kaggle-tse.test", "umsab.test"),
        *("semeval2018-valence.test", "semeval-5point.test"),
    ),
}
EMOJI = "text-emoji-2023"


@dataclass(frozen=True)
class Bench:
    data: Path
    folder: Path
    connection: Connection

    def workspace(self, name: str) -> Workspace:
        return Workspace(workspace=name, home=self.folder / "home")

    def environment(self, name: str) -> dict[str, str]:
        own = {key: value for key, value in os.environ.items() if not key.startswith(PREFIX)}
        # At full priority, so that a busy machine does not stretch the figures.
        own[f"{PREFIX}TRAINER_NICE"] = "0"
        return own | variables(self.workspace(name), self.connection)

    def run(self, name: str, *arguments: str | Path) -> str:
        command = [*MOODWIRE, *arguments, "--workspace", name]
        done = subprocess.run(command, env=self.environment(name), capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"moodwire {arguments[0]} failed:\n{done.stderr[-2000:]}")
        return done.stdout

    def up(self, name: str, lines: Iterable[bytes], *flags: str) -> Report:
        """Stream the lines through the pipeline, and give the verdict on the refit."""
        file = self.folder / f"{name}-{time.time_ns()}.jsonl"
        file.write_bytes(b"".join(lines))
        self.run(name, "up", file, "--until-done", "--port", "0", *flags)
        verdict = self.store(name).last_refit() or {}
        return {key: verdict.get(key) for key in ("outcome", "reason", "model")}

    def store(self, name: str) -> Store:
        return Store(self.workspace(name).store_url)

    def lines(self, name: str) -> list[bytes]:
        with gzip.open(self.data / "raw" / f"{name}.jsonl.gz") as file:
            return file.readlines()

    def texts(self, *names: str) -> list[str]:
        return distinct(post.text for post in read_posts(self.data, list(names)))


@contextmanager
def bench_on(data: Path) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Redis(folder / "redis") as redis, Kafka(folder / "kafka") as kafka:
            redis.wait()
            kafka.wait()
            yield Bench(data, folder, Connection(kafka=kafka.address, redis=redis.address))


def flat(text: str, **fields: str) -> bytes:
    return json.dumps({"text": text, **fields}).encode() + b"\n"


def recalls(bundle: Bundle, data: Path, splits: Sequence[str]) -> dict[str, float]:
    """Macro recall in %, on each split."""
    found = {}
    for split in splits:
        rows = read_split(data, split)
        measured = evaluate(bundle, [row.text for row in rows], [row.label for row in rows])
        found[split] = round(100 * measured.overall.macro_recall.value, 2)
    return found


def changes(bundle: Bundle, data: Path, splits: Sequence[str]) -> Report:
    before, after = recalls(load(), data, splits), recalls(bundle, data, splits)
    return {
        "macro_recall": {split: [before[split], after[split]] for split in splits},
        "worst_change": round(min(after[split] - before[split] for split in splits), 2),
    }


def slang(bench: Bench, options: argparse.Namespace) -> Report:
    """Each word goes at a random place into 400 further real posts, whatever their own mood."""
    rng = random.Random(0)
    posts = (line for line in bench.lines("v1-sample-2019") if not line.startswith(b'{"delete"'))
    lines = list(islice(posts, 20_000))
    texts = bench.texts("v1-sample-2016")
    hosts = (
        t for t, auto in zip(texts, auto_labels(texts), strict=True) if t.isascii() and not auto
    )
    for word, (carrier, _) in SLANG.items():
        for text in islice(hosts, 400):
            words = text.split()
            words.insert(rng.randint(0, len(words)), word)
            lines.append(flat(" ".join([*words, carrier])))
    rng.shuffle(lines)
    report = bench.up("slang", lines)
    right = []
    for word, (_, label) in SLANG.items():
        flags = [f"--text={sentence.format(word)}" for sentence in NEW_SENTENCES]
        scored = [json.loads(line) for line in bench.run("slang", "score", *flags).splitlines()]
        report[word] = {record["text"]: [record["label"], record["score"]] for record in scored}
        right += [record["label"] == label for record in scored]
    serving = bench.store("slang").load_serving()
    return report | changes(serving, bench.data, SPLITS[options.splits]) | {"holds": all(right)}


def stream(bench: Bench, options: argparse.Namespace) -> Report:
    lines = bench.lines(EMOJI)[: options.posts]
    size = -(-len(lines) // options.refits)
    verdicts = [bench.up("stream", lines[at : at + size]) for at in range(0, len(lines), size)]
    texts = bench.texts(EMOJI)
    labelled = zip(texts, auto_labels(texts), strict=True)
    _, held_out = hold_out([Example(text, auto.label) for text, auto in labelled if auto])
    serving = bench.store("stream").load_serving()
    before, after = (100 * float(gate.credit(b, held_out).mean()) for b in (load(), serving))
    lost = changes(serving, bench.data, SPLITS[options.splits])
    return {
        "refits": verdicts,
        "held_out": len(held_out),
        "agreement": [round(before, 2), round(after, 2)],
        **lost,
        "holds": after > before and lost["worst_change"] >= -0.5,
    }


def poison(bench: Bench, options: argparse.Namespace) -> Report:
    happy, sad = (bench.texts(f"v1-emoticon-{side}-2015") for side in ("positive", "negative"))
    mirror = str.maketrans("()", ")(")
    streams = {
        "flipped": [
            flat(text.translate(mirror)) for text in happy + sad if "(" in text or ")" in text
        ],
        "one-class": [flat(text) for text in happy],
        "flood": [
            flat(text, author="one") for pair in zip(happy, sad, strict=False) for text in pair
        ],
    }
    report: Report = {name: bench.up(name, lines) for name, lines in streams.items()}
    return report | {"holds": all(bench.store(name).serving() is None for name in streams)}


def cost(bench: Bench, _: argparse.Namespace) -> Report:
    """Every post is new, which is the dearest case. The figures include reading the topic."""
    bench.up("cost", bench.lines(EMOJI), "--no-trainer")
    command = [*MOODWIRE, "trainer", "--once", "--corpus-size", "300000"]
    started = time.monotonic()
    with subprocess.Popen(command, env=bench.environment("cost"), stdout=subprocess.PIPE) as child:
        assert child.stdout
        verdict = json.loads(child.stdout.read())
        *_, usage = os.wait4(child.pid, 0)
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
    return {
        "posts": sum(auto is not None for auto in auto_labels(bench.texts(EMOJI))),
        "outcome": verdict["outcome"],
        "cpu_seconds": round(seconds),
        "wall_seconds": round(time.monotonic() - started),
        "peak_mb": megabytes,
        "holds": bool(verdict["figures"]) and seconds < 300 and megabytes < 2000,
    }


def main() -> None:
    on_kafka = {"slang": slang, "stream": stream, "poison": poison, "cost": cost}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=[*on_kafka, "nothing"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", choices=SPLITS, default="test", help="val, when tuning")
    parser.add_argument("--posts", type=int, help="stream, nothing: use only this many")
    parser.add_argument("--refits", type=int, default=10, help="stream: how many")
    parser.add_argument("--plot", type=Path, help="nothing: draw the curve in this file")
    options = parser.parse_args()
    if options.command == "nothing":
        from benchmarks.learning_curve import from_nothing

        report = from_nothing(options.data, options.splits, options.posts, options.plot)
    else:
        with bench_on(options.data) as bench:
            report = on_kafka[options.command](bench, options)
    print(json.dumps(report, indent=2, ensure_ascii=False))
    sys.exit(report["holds"] is False)


if __name__ == "__main__":
    main()
