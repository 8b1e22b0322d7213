"""`moodwire reproduce`, on invented posts in the layouts that the public sets have."""

import csv
import json
import random
import shutil

import msgspec
import numpy as np
import pytest

from moodwire.cli.reproduce import reproduce
from moodwire.models import load
from moodwire.models.errors import MoodwireError
from moodwire.models.tokens import fingerprints, tokens_of_words
from moodwire.stream.files import read_labelled
from moodwire.trainer.examples import Example
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.papers import lab, study
from moodwire.trainer.papers.corpus import describe
from moodwire.trainer.papers.data import FULL, Posts
from moodwire.trainer.papers.methods import methods
from moodwire.trainer.papers.ranking import RANKING, label_by_ranking
from moodwire.trainer.papers.results import Scoreboard
from moodwire.trainer.papers.settings import Datasets

TRAINING, TEST = "training.1600000.processed.noemoticon.csv", "testdata.manual.2009.06.14.csv"
POLARITIES = {"negative": 0, "neutral": 2, "positive": 4}
# Invented counts: occurrences, negative, positive.
EMOJI = {"😊": (997, 0, 600), "😞": (997, 200, 0), "😢": (997, 400, 410), "💖": (997, 0, 950)}


def published(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [POLARITIES[mood], number, "Mon Apr 06 22:19:45 PDT 2009", "NO_QUERY", "someone", text]
            for number, (text, mood) in enumerate(rows)
        )


@pytest.fixture
def data(tmp_path, write):
    folder = tmp_path / "data"
    for name in ("raw", "lexicons"):
        (folder / name).mkdir(parents=True)
    test = [(text, mood) for mood in POLARITIES for text in write.texts(mood, 20)]
    rows = [(text, mood) for mood in ("negative", "positive") for text in write.texts(mood, 100)]
    rows = [(f"{text} x<img/src=x>|y", mood) for text, mood in rows]
    published(folder / TRAINING, [*rows, *rows[:30], *test[:20]])
    published(folder / TEST, test)
    raw = [post.text for post in write.honest(80)] + [text for text, _ in test[:20]]
    (folder / "raw" / "a.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in raw))
    ranking = [f"{emoji},{n},{bad},{good}\n" for emoji, (n, bad, good) in EMOJI.items()]
    (folder / RANKING).write_text(
        "Emoji,Occurrences,Negative,Positive\n" + "".join(ranking), "utf-8"
    )
    (folder / "lexicons" / "positive-words.txt").write_text("great\nlovely\n")
    (folder / "lexicons" / "negative-words.txt").write_text("awful\nsad\n")
    return folder


def test_a_run_reports_every_model_and_goes_on_after_an_interruption(
    data, tmp_path, capsys, monkeypatch
):
    # Every model is trained, with two trials for each in place of the whole grid.
    briefer = methods()
    for table in briefer["a"].members.values():
        table["tune"] = dict([next(iter(table["tune"].items()))])
    monkeypatch.setattr(study, "methods", lambda: briefer)
    fitted, real = [], lab.fit_member

    def interrupted_once(plan, *rest):
        fitted.append(plan)
        if len(fitted) == 4:
            raise KeyboardInterrupt
        return real(plan, *rest)

    monkeypatch.setattr(lab, "fit_member", interrupted_once)
    options = {
        "out": tmp_path / "out",
        "quick": True,
        "json": True,
        "datasets": Datasets(data=data),
    }
    with pytest.raises(KeyboardInterrupt):
        reproduce(**options)
    assert reproduce(**options) == 0
    a, b = briefer["a"], briefer["b"]
    assert len(fitted) == len(a.members) + len(b.members) + 2 + 1  # labellings, and the lost one

    rows = {(r["method"], r["model"]): r for r in json.loads(capsys.readouterr().out)["rows"]}
    assert {("A", name) for name in a.members | a.votes} <= rows.keys()
    assert {("B", name) for name in b.members | b.votes | b.published} <= rows.keys()
    assert all(0 <= row["low"] <= row["accuracy"] <= row["high"] <= 1 for row in rows.values())
    assert (rows["B", "svm"]["posts"], rows["B", "svm"]["published"]) == (150, 0.8155)
    assert min(rows[key]["accuracy"] for key in [("B", "svm"), ("A", "tfidf-svm")]) > 0.9
    svm = load(tmp_path / "out" / "models" / rows["B", "svm"]["bundle"])
    assert svm.score(["lunch was awful"])[0].label == "negative"

    page = (tmp_path / "out" / "README.md").read_text("utf-8")
    assert page.count("its best member,") == 4
    assert r"x\<img/src=x\>\|y" in page
    assert "x<img" not in page
    plots = [plot.name for plot in (tmp_path / "out").glob("*.png")]
    assert len(plots) == page.count(".png)") == sum(f"({plot})" in page for plot in plots) == 5


def test_no_text_is_on_two_sides_and_a_files_order_does_not_matter(data):
    posts = Posts(Datasets(data=data), FULL, read_labelled)
    splits = [posts.method_b(), *map(posts.method_a, posts.labellings())]
    for split in splits:
        keys = fingerprints([*split.train.texts, *split.validation.texts, *split.test.texts])
        assert len(set(keys.tolist())) == len(keys)
    assert [len(split.test) for split in splits] == [20, 40, 40, 40]
    lines = (data / TRAINING).read_text().splitlines(keepends=True)
    (data / TRAINING).write_text("".join(random.Random(0).sample(lines, len(lines))))
    assert Posts(Datasets(data=data), FULL, read_labelled).method_b().digest == splits[0].digest


def test_other_posts_or_settings_never_reuse_a_model(data, tmp_path):
    posts = Posts(Datasets(data=data), FULL, read_labelled)
    plans = methods()["b"].plans(data, data / TEST, quick=True)
    files = {
        lab.Lab("b", split, tmp_path).member("it", plans[name]).file
        for split in (posts.method_b(), posts.method_a("given"))
        for name in ("svm", "svm-presence", "svm")
    }
    assert len(files) == 4


def test_the_papers_rule_labels_as_written_and_hides_what_scored(data):
    texts = ["i lost it 😢", "oh :(", "mixed 😊 😞", "clear" + " 💖 💖 x" * 3 + " 😞", "plain 🙄"]
    assert label_by_ranking(texts, data) == [
        Example("i lost it", "positive"),
        Example("oh", "negative"),
        Example("clear x x x", "positive"),
    ]


def test_english_posts_are_learnt_from_however_their_tag_is_spelled(data):
    raw, digests = data / "raw" / "a.jsonl", []
    posts = [json.loads(line) for line in raw.read_text().splitlines()]
    for tag in ("en", "EN", "en-GB"):
        raw.write_text("".join(json.dumps(post | {"lang": tag}) + "\n" for post in posts))
        digests.append(Posts(Datasets(data=data), FULL, read_labelled).method_a("carriers").digest)
    assert len(set(digests)) == 1


def test_a_vote_is_tested_against_its_best_member():
    test, board = Lessons.of(["x"] * 20, certain(["positive"] * 20)), Scoreboard("A", {})
    for model, right in {"poor": range(5), "best": range(10), "vote": range(1, 19)}.items():
        probs = certain(["positive" if post in right else "negative" for post in range(20)])
        board.add(model, probs, test, posts=1, seconds=1, microseconds=1)
    board.contest("vote", {"poor": 1, "best": 1})
    section = board.section()
    assert msgspec.structs.astuple(section.contests[0])[2:] == (
        "best",
        9,
        1,
        pytest.approx(22 / 1024),
    )
    assert section.both_right == [[5, 5, 4], [5, 10, 9], [4, 9, 18]]


def test_corpus_statistics_count_within_posts():
    texts = [["URL", "a", "b", "a", "b"], [], ["a", "EMO_POS", "EMO_NEG"]]
    lessons = Lessons.of(["", "", ""], certain(["positive", "negative", "positive"]))
    found = describe(lessons, tokens_of_words(texts))
    assert (found.positive, found.unigrams[:2], found.bigrams[0]) == (
        2,
        [("a", 3), ("b", 2)],
        ("a b", 2),
    )
    tallies = [msgspec.structs.astuple(tally) for tally in found.tallies.values()]
    assert tallies == [(0, 0, 0), (2, 2, 2), (1, 1, 1), (8, 5, 5), (6, 5, 4)]
    assert found.slope == pytest.approx(
        np.polyfit(np.log([1, 2, 3, 4, 5]), np.log([3, 2, 1, 1, 1]), 1)[0]
    )


def test_what_is_missing_or_would_be_overwritten_is_named(data, tmp_path):
    def refused(cause, **datasets):
        with pytest.raises(MoodwireError, match=cause):
            reproduce(out=tmp_path / "out", datasets=Datasets(**{"data": data} | datasets))

    refused("--data takes a folder", data=data / "gone")
    refused("--vectors takes a file", vectors=data / "gone")
    refused(f"has no .*{TRAINING}.*--train", data=data / "raw")
    refused("Only 0 distinct posts", train=data / TEST)
    shutil.rmtree(data / "raw")
    refused("--labelling carriers needs raw posts", labelling="carriers")
    (tmp_path / "out" / "README.md").write_text("mine")
    refused("would overwrite")
