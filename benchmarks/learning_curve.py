"""Accuracy against posts seen, for bundles trained from nothing. `benchmarks.learning` runs it."""

import random
import sys
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from moodwire.models.carriers import auto_labels
from moodwire.models.tokens import fingerprints
from moodwire.stream.files import LabelledPost, read_labelled
from moodwire.trainer.evaluation import evaluate
from moodwire.trainer.from_files import train
from moodwire.trainer.starter.data import read_split, reserved

# Each split's measure on its polar posts, and the figure promised for it.
MEASURES: dict[str, dict[str, tuple[str, float | None]]] = {
    "test": {"sts.test": ("accuracy", 80), "tweeteval.test": ("macro_recall", 82)},
    "val": {"tweeteval.val": ("macro_recall", None), "semeval2018-valence.val": ("accuracy", None)},
}
SHARES = (64, 16, 4, 1)


def from_nothing(data: Path, splits: str, most: int | None, plot: Path | None) -> dict[str, Any]:
    """Trains as `moodwire train --from-nothing` does, on growing draws of all the raw files."""
    torch.set_num_threads(1)
    measures = MEASURES[splits]
    rows = {split: read_split(data, split) for split in measures}
    unseen = reserved(data)
    posts = []
    for path in sorted((data / "raw").glob("*.jsonl.gz")):
        found = [row for row in read_labelled(path) if isinstance(row, LabelledPost)]
        texts = [row.post.text for row in found]
        posts += [
            LabelledPost(row.line, row.post, None)
            for row, auto, mark in zip(
                found, auto_labels(texts), fingerprints(texts).tolist(), strict=True
            )
            if auto and mark not in unseen
        ]
    random.Random(0).shuffle(posts)
    posts = posts[:most]

    curve = []
    for share in SHARES:
        trained = train(posts[: len(posts) // share], None)
        point: dict[str, float] = {"posts": trained.auto_labelled}
        for split, (measure, _) in measures.items():
            polar = [row for row in rows[split] if row.label != "neutral"]
            result = evaluate(trained.bundle, [r.text for r in polar], [r.label for r in polar])
            point[split] = round(100 * getattr(result.overall, measure).value, 1)
        print(point, file=sys.stderr)
        curve.append(point)
    if plot:
        draw(curve, plot)
    promised = [curve[-1][split] >= goal for split, (_, goal) in measures.items() if goal]
    return {"curve": curve, "holds": all(promised) if promised else None}


def draw(curve: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    posts = [point["posts"] for point in curve]
    for split, marker in zip(list(curve[0])[1:], "os", strict=True):
        axes.plot(posts, [point[split] for point in curve], marker=marker, label=split)
    axes.set(xscale="log", xlabel="Distinct auto-labelled posts", ylabel="Polar posts right, %")
    axes.set_xticks(posts, [f"{count:,.0f}" for count in posts])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)
