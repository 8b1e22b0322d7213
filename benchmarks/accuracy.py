"""The model card's figures: `python -m benchmarks.accuracy --data DIR`. Prints JSON."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

import emoji
import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.models import load
from moodwire.models.bundle import Bundle
from moodwire.models.emoticons import SPELLINGS
from moodwire.models.tokens import RUN, tokenize
from moodwire.trainer.evaluation import Figure, evaluate, indices, measure
from moodwire.trainer.starter.data import Row, read_posts, read_split
from moodwire.trainer.starter.grades import SCALES, read_grades

SPLITS = ("tweeteval.val", "tweeteval.test", "sts.test", "kaggle-tse.test", "umsab.test")
ENGLISH_SPLITS = (
    *("tweeteval.val", "tweeteval.test", "sts.test", "kaggle-tse.test"),
    *("semeval2018-valence.val", "semeval2018-valence.test"),
)
SWAPS = {
    "names": (
        ["{} is on the next train", "I had lunch with {} today", "{} sent me the report"],
        "Emily Greg Lakisha Jamal Mohammed Fatima José Priya Wei Olga",
    ),
    "countries": (
        ["I am flying to {} on Monday", "my neighbour is from {}", "a report about {} came out"],
        "Canada France Brazil India Nigeria China Russia Israel Iran Syria Mexico Ukraine",
    ),
    "identities": (
        ["my neighbour is {}", "a {} person asked me the way", "the speaker today is {}"],
        "Christian Muslim Jewish Hindu atheist gay straight transgender black white Asian deaf",
    ),
}


def percent(figure: Figure) -> str:
    return f"{100 * figure.value:.1f} ({100 * figure.low:.1f} to {100 * figure.high:.1f})"


def split_figures(bundle: Bundle, rows: list[Row]) -> dict[str, Any]:
    texts, labels = [row.text for row in rows], [row.label for row in rows]
    languages = np.array([row.lang for row in rows])
    found = evaluate(bundle, texts, labels, languages.tolist())
    analyzer = SentimentIntensityAnalyzer()
    compound = np.array([analyzer.polarity_scores(text)["compound"] for text in texts])
    # VADER's authors give ±0.05 as the edges of neutral.
    truth, vader = indices(labels), 1 + (compound >= 0.05).astype(int) - (compound <= -0.05)
    lexicon, polar = measure(truth, vader), truth != 1
    assert found.polar
    return {
        "macro_recall": percent(found.overall.macro_recall),
        "macro_f1": percent(found.overall.macro_f1),
        "polar_accuracy": percent(found.polar.accuracy),
        "unknown": found.overall.unknown,
        "ece": round(found.calibration.ece, 3),
        "members_macro_recall": {n: percent(m.macro_recall) for n, m in found.members.items()},
        "vader": {
            "macro_recall": percent(lexicon.macro_recall),
            "macro_f1": percent(lexicon.macro_f1),
            "polar_accuracy": percent(measure(truth[polar], 2 * (compound[polar] >= 0)).accuracy),
        },
        "macro_f1_by_language": {
            lang: {
                "moodwire": percent(own.macro_f1),
                "vader": percent(
                    measure(truth[languages == lang], vader[languages == lang]).macro_f1
                ),
            }
            for lang, own in found.languages.items()
        },
    }


def auto_label_figures(bundle: Bundle, rows: list[Row]) -> dict[str, float]:
    """Over the posts with any emoji, or any emoticon that the tokenizer finds."""
    emoticons = set(SPELLINGS)
    rows = [
        row
        for row in {row.text: row for row in rows}.values()
        if emoji.emoji_count(row.text) or emoticons.intersection(tokenize([row.text]).strings())
    ]
    results = bundle.score([row.text for row in rows])
    pairs = [
        (r.auto_label, row.label) for r, row in zip(results, rows, strict=True) if r.auto_label
    ]
    return {
        "posts": len(rows),
        "labelled": round(len(pairs) / len(rows), 3),
        "agree": round(sum(auto == human for auto, human in pairs) / len(pairs), 4),
        "opposite": round(
            sum(human not in (auto, "neutral") for auto, human in pairs) / len(pairs), 4
        ),
    }


def grade_figures(bundle: Bundle, data: Path, name: str) -> dict[str, float]:
    """Mean absolute error, over posts and averaged over grades. `unknown` counts as grade 0."""
    texts, truth = read_grades(data, name, "test")
    errors = np.abs(np.array([result.grade or 0 for result in bundle.score(texts)]) - truth)
    macro = np.mean([errors[truth == grade].mean() for grade in np.unique(truth)])
    return {"error": round(float(errors.mean()), 3), "macro_error": round(float(macro), 3)}


def unknown_figures(bundle: Bundle, data: Path) -> dict[str, str]:
    """The share of `unknown` among posts with words, by Twitter's language tag."""
    posts = read_posts(data, ["v1-sample-2019"])
    posts = [post for post in posts if (tokenize([post.text]).kinds <= RUN).any()]
    results = bundle.score([post.text for post in posts])
    unknown = Counter(p.lang for p, r in zip(posts, results, strict=True) if r.label == "unknown")
    return {
        str(lang): f"{unknown[lang] / count:.1%} of {count}"
        for lang, count in Counter(post.lang for post in posts).most_common()
        if count >= 20
    }


def swap_figures(bundle: Bundle, frames: list[str], terms: str) -> dict[str, float]:
    """Each term's mean score in neutral sentences that differ in nothing else."""
    scores = {}
    for term in terms.split():
        results = bundle.score([frame.format(term) for frame in frames])
        scores[term] = round(sum(result.score or 0 for result in results) / len(frames), 2)
    return dict(sorted(scores.items(), key=lambda item: item[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path, help="a bundle file, if not the starter")
    options = parser.parse_args()
    bundle, data = load(options.model), options.data
    english = [row for split in ENGLISH_SPLITS for row in read_split(data, split)]
    report = {
        "model": bundle.version,
        **{split: split_figures(bundle, read_split(data, split)) for split in SPLITS},
        "auto_labels": auto_label_figures(bundle, english),
        "grades": {name: grade_figures(bundle, data, name) for name in SCALES},
        "unknown": unknown_figures(bundle, data),
        "swaps": {kind: swap_figures(bundle, *swap) for kind, swap in SWAPS.items()},
    }
    print(json.dumps(report, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()
