"""The worker serves any mix of members."""

import json
from pathlib import Path

import pytest

from moodwire.models.store import Store

EXAMPLE = Path(__file__).parents[3] / "examples" / "majority-of-five.toml"
WORDS = {"negative": ["awful", "dire", "grim"], "positive": ["lovely", "superb", "grand"]}
THINGS = [f"{a} {b}" for a in ("my", "our", "this", "that", "the") for b in "abcdefghijklmnopqrst"]


def test_the_worker_serves_method_bs_majority_of_five(pipeline, moodwire, tmp_path):
    rows = [(f"{t} is {w}", label) for label in WORDS for w in WORDS[label] for t in THINGS]
    file = tmp_path / "posts.csv"
    file.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))
    done = moodwire.run("train", file, "--from-nothing", "--ensemble", EXAMPLE, OMP_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr
    bundle = Store(pipeline.workspace.store_url).load_serving()
    assert (bundle.manifest.vote.majority, len(bundle.manifest.vote.weights)) == (True, 5)

    texts = ["our z is grim", "our z is superb"]
    pipeline.create_topics()
    pipeline.send([json.dumps({"text": text}).encode() for text in texts], partition=0)
    pipeline.settle(2, pipeline.start())
    scored = sorted(pipeline.read("scored"), key=lambda post: post["origin"]["offset"])
    assert [(post["label"], post["model"]) for post in scored] == [
        (w, bundle.version) for w in WORDS
    ]
    for post, expected in zip(scored, bundle.score(texts), strict=True):
        assert post["score"] == pytest.approx(expected.score, abs=2e-4)
        assert 5 * post["probs"]["positive"] == pytest.approx(
            round(5 * expected.probs.positive), abs=0.01
        )
