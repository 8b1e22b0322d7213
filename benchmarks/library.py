"""`load().score(texts)` beside VADER and RoBERTa: `python -m benchmarks.library --data DIR`."""

import argparse
import json
import time
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.models import load
from moodwire.trainer.starter.data import read_posts
from moodwire.trainer.teacher import Teacher

SOURCES = ("v1-sample-2019", "v1-sample-2016", "v1-emoticon-positive-2015")
TRANSFORMER_TEXTS = 512


def microseconds(score: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    """CPU time a text, after a first call on another text has loaded whatever is needed."""
    score(["warming up"])
    start = time.process_time()
    score(texts)
    return round((time.process_time() - start) / len(texts) * 1e6, 1)


def peak(score: Callable[[Sequence[str]], object], texts: Sequence[str]) -> int:
    """The most bytes that the call holds at once, its results included."""
    tracemalloc.start()
    score(texts)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    posts = read_posts(parser.parse_args().data, SOURCES)
    texts = list(dict.fromkeys(post.text for post in posts if post.lang == "en"))
    torch.set_num_threads(1)
    bundle, vader = load(), SentimentIntensityAnalyzer()
    roberta = Teacher("FacebookAI/roberta-base", untrained=True)
    tenth = texts[::10]
    cost_in_a_tenth = microseconds(bundle.score, tenth)
    costs = {
        "moodwire": microseconds(bundle.score, texts),
        "moodwire_one_at_a_time": microseconds(
            lambda some: [bundle.score([t]) for t in some], texts
        ),
        "vader": microseconds(lambda some: [vader.polarity_scores(t) for t in some], texts),
        "roberta": microseconds(roberta.label, texts[:: len(texts) // TRANSFORMER_TEXTS]),
    }
    found = {
        "texts": len(texts),
        "cpu_microseconds_a_text": costs,
        "time_growth": round(10 * costs["moodwire"] / cost_in_a_tenth, 2),
        "memory_growth": round(peak(bundle.score, texts) / peak(bundle.score, tenth), 2),
    }
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main()
