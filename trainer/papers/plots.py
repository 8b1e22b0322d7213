"""The report's plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from moodwire.trainer.papers.corpus import ZIPF_RANKS, Statistics
from moodwire.trainer.papers.results import Section

_FEWEST_IN_BIN = 10


def zipf(corpus: Statistics, file: Path) -> None:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    axes.loglog(*np.array(corpus.zipf).T, ".", markersize=4, label="Words")
    ranks = np.array([1, ZIPF_RANKS])
    label = f"Slope {corpus.slope:.2f}, on the first {ZIPF_RANKS}"
    axes.loglog(ranks, np.exp(corpus.intercept) * ranks**corpus.slope, label=label)
    axes.set(xlabel="Rank", ylabel="Count")
    axes.legend()
    figure.savefig(file)


def agreement(section: Section, file: Path) -> None:
    names = [row.model for row in section.rows]
    side = 3 + 0.32 * len(names)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    shares = 100 * np.array(section.both_right) / section.test_posts
    axes.imshow(shares, cmap="Blues")
    for (row, column), share in np.ndenumerate(shares):
        shade = "white" if share > (shares.min() + shares.max()) / 2 else "black"
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=8, color=shade)
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set_title(f"Method {section.method}: % of test posts that both get right")
    figure.savefig(file)


def confidence(sections: Sequence[Section], file: Path) -> None:
    """The votes and their members."""
    figure = Figure((4.2 * len(sections), 4.4), layout="constrained")
    for section, axes in zip(sections, figure.subplots(1, len(sections), sharey=True), strict=True):
        shown = {name for each in section.contests for name in (each.vote, *each.weights)}
        axes.plot([0.5, 1], [0.5, 1], ":", color="grey")
        for row in section.rows:
            bins = [each for each in row.confidence if each.posts >= _FEWEST_IN_BIN]
            if row.model in shown:
                said, was = [each.confidence for each in bins], [each.accuracy for each in bins]
                axes.plot(said, was, ".-", label=row.model)
        axes.set(title=section.method, xlabel="Confidence", ylabel="Accuracy")
        axes.legend(fontsize=8)
        axes.label_outer()
    figure.savefig(file)


def cost(sections: Sequence[Section], file: Path) -> None:
    """One line a model, the best on top, so that no names overlap."""
    rows = sorted((row for each in sections for row in each.rows), key=lambda row: row.accuracy)
    figure = Figure((9, 1.2 + 0.22 * len(rows)), layout="constrained")
    scatter, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    colours = [f"C{[each.method for each in sections].index(row.method)}" for row in rows]
    costs, accuracies = [r.scoring_microseconds for r in rows], [100 * r.accuracy for r in rows]
    for index, section in enumerate(sections):
        scatter.scatter([], [], color=f"C{index}", label=section.method)
    scatter.scatter(costs, accuracies, color=colours)
    scatter.set(xscale="log", xlabel="CPU µs a post", ylabel="Accuracy, %")
    scatter.legend(loc="lower right")
    bars.barh(range(len(rows)), costs, color=colours, log=True)
    names = [f"{row.model}  {100 * row.accuracy:.1f}%" for row in rows]
    bars.set_yticks(range(len(rows)), names, size=8)
    bars.set(xlabel="CPU µs a post", ylim=(-1, len(rows)))
    figure.savefig(file)
