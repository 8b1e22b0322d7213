"""The report: a Markdown page with its plots, and the same figures as JSON."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

import msgspec

from moodwire.trainer.papers import plots
from moodwire.trainer.papers.corpus import ZIPF_RANKS, Statistics
from moodwire.trainer.papers.results import NEAR, SIGNIFICANCE, Contest, Results, Row, Section

PAGE, FIGURES = "README.md", "results.json"
_LABELLINGS = {
    "carriers": "raw posts, labelled by Moodwire's carriers",
    "ranking": "raw posts, labelled by the paper's rule",
    "given": "posts of the training file, with its labels",
}


def write_report(results: Results, folder: Path) -> None:
    plots.zipf(results.corpus, folder / "zipf.png")
    plots.agreement(results.a, folder / "agreement-a.png")
    plots.agreement(results.b, folder / "agreement-b.png")
    plots.confidence([results.a, results.b, results.own], folder / "confidence.png")
    plots.cost([results.b, results.own], folder / "cost.png")
    (folder / FIGURES).write_bytes(msgspec.json.encode(results))
    text = Path(__file__).with_name("report.md").read_text("utf-8")
    filled = text.format(
        run="a quick run, on few posts and with one pass" if results.quick else "a full run",
        train_files=_plain(", ".join(results.train_files)),
        test_files=_plain(", ".join(results.test_files)),
        vectors=_plain(results.vectors or "word2vec, trained on the training posts"),
        labelling=_LABELLINGS[results.labelling],
        a_posts=results.a.test_posts,
        b_posts=results.b.test_posts,
        a=_section(results.a),
        labellings=_section(results.labellings),
        b=_section(results.b),
        nearness=_nearness(results.b.rows),
        own=_section(results.own),
        corpus=_corpus(results.corpus),
        slope=results.corpus.slope,
        ranks=ZIPF_RANKS,
    )
    (folder / PAGE).write_text(filled, "utf-8")


def _section(section: Section) -> str:
    columns = {
        "Model": [row.model for row in section.rows],
        "Accuracy": [f"{100 * row.accuracy:.2f}" for row in section.rows],
        "95% interval": [f"{100 * row.low:.1f} to {100 * row.high:.1f}" for row in section.rows],
        "Paper": [f"{100 * row.published:.2f}" if row.published else "" for row in section.rows],
        "Posts": [f"{row.posts:,}" for row in section.rows],
        "Training, s": [f"{row.training_seconds:,.0f}" for row in section.rows],
        "Scoring, µs": [f"{row.scoring_microseconds:,.1f}" for row in section.rows],
        "Tuned": [_plain(row.tuned) for row in section.rows],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    table = _table(list(filled), zip(*filled.values(), strict=True))
    verdicts = [_verdict(contest, section.test_posts) for contest in section.contests]
    return "\n\n".join([table, *verdicts])


def _verdict(contest: Contest, posts: int) -> str:
    lead = 100 * (contest.only_vote - contest.only_best) / posts
    outcome = "beats" if lead > 0 else "is behind" if lead < 0 else "ties with"
    margin = f", by {abs(lead):.2f} points" if lead else ""
    even = len(set(contest.weights.values())) == 1
    members = [
        name if even else f"{name} ({weight:.2g})" for name, weight in contest.weights.items()
    ]
    chance = "beyond chance" if contest.p < SIGNIFICANCE else "within chance"
    p = f"= {contest.p:.2g}" if contest.p >= 1e-3 else "< 0.001"
    return (
        f"**{contest.vote} {outcome} its best member, {contest.best}{margin}: {chance}.** "
        f"It alone is right on {contest.only_vote:,} posts, and that member alone on "
        f"{contest.only_best:,} (p {p}). Members: {', '.join(members)}."
    )


def _nearness(rows: Sequence[Row]) -> str:
    gaps = {row.model: row.accuracy - row.published for row in rows if row.published}
    far = [f"{model} ({100 * gap:+.2f})" for model, gap in gaps.items() if abs(gap) > NEAR]
    near = f"{len(gaps) - len(far)} of the {len(gaps)} models with a published figure"
    others = f" The others: {', '.join(far)}." if far else ""
    return f"{near} are within {100 * NEAR:g} points of it.{others}"


def _corpus(corpus: Statistics) -> str:
    tallies = [
        (name, f"{t.total:,}", f"{t.distinct:,}", f"{t.total / corpus.posts:.3f}", t.most_in_a_post)
        for name, t in corpus.tallies.items()
    ]
    tops = [
        [(_plain(gram), f"{n:,}") for gram, n in top] for top in (corpus.unigrams, corpus.bigrams)
    ]
    ranked = [(*one, *two) for one, two in zip_longest(*tops, fillvalue=("", ""))]
    return "\n\n".join(
        [
            f"{corpus.posts:,} posts, of which {corpus.positive:,} are positive.",
            _table(["", "Total", "Distinct", "Mean a post", "Most in a post"], tallies),
            _table(["Unigram", "Count", "Bigram", "Count"], ranked),
        ]
    )


def _table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _plain(text: str) -> str:
    """Words from posts and the names of files must not act as Markdown or HTML, or become links."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return re.sub(r"[\\`*\[\]<>|&~$!:@]|(?<![a-zA-Z])_|(?<=www)\.", r"\\\g<0>", printable)
