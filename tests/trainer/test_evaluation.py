import json

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, recall_score

from moodwire.trainer.evaluation import UNKNOWN, calibrate, evaluate, measure

GOOD, BAD, UNREADABLE = "what a wonderful day, I love it", "this is awful, I hate it", "ᚠᚢᚦ ᚨᚱᚲ"


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    classes = [0, 2] if seed % 2 else [0, 1, 2]
    truth, predicted = rng.choice(classes, 300), rng.integers(0, UNKNOWN + 1, 300)
    found, macro = measure(truth, predicted), {"labels": classes, "average": "macro"}
    assert found.accuracy.value == pytest.approx(accuracy_score(truth, predicted))
    assert found.macro_recall.value == pytest.approx(recall_score(truth, predicted, **macro))
    assert found.macro_f1.value == pytest.approx(f1_score(truth, predicted, **macro))


def test_intervals_are_those_of_a_proportion():
    truth = np.arange(900) % 3
    found = measure(truth, np.where(np.arange(900) < 720, truth, UNKNOWN)).accuracy
    assert (found.low, found.high) == pytest.approx((0.8 - 0.026, 0.8 + 0.026), abs=0.005)
    assert measure(truth[:6], truth[:6]).accuracy.low < 0.7


def test_calibration_error_weighs_each_bin_by_its_posts():
    confidence = np.array([0.95] * 4 + [0.55] * 2 + [1.0] * 2)
    right = np.array([True, True, False, False, True, False, True, True])
    assert calibrate(confidence, right).ece == pytest.approx((5.8 - 4 + 1.1 - 1) / 8)


def test_an_unreadable_post_is_a_mistake_and_never_neutral(starter):
    labels, languages = ["positive", "negative", "neutral"], ["en", "en", "non"]
    found = evaluate(starter, [GOOD, BAD, UNREADABLE], labels, languages)
    assert (found.overall.unknown, found.overall.accuracy.value) == (1, pytest.approx(2 / 3))
    assert found.confusion["neutral"] == {"negative": 0, "neutral": 0, "positive": 0, "unknown": 1}
    assert {name: m.accuracy.value for name, m in found.languages.items()} == {"en": 1, "non": 0}
    assert [member.unknown for member in found.members.values()] == [1] * 4


def test_a_language_is_one_however_its_tag_is_spelled(starter):
    found = evaluate(starter, [GOOD] * 5, ["positive"] * 5, ["en", "EN", "en-GB", "pt_BR", None])
    assert {name: m.posts for name, m in found.languages.items()} == {"en": 3, "pt": 1}


def test_a_file_with_two_classes_is_judged_by_sign(starter):
    texts = [GOOD, BAD, "the meeting is at noon on monday"]
    found = evaluate(starter, texts, ["positive", "negative", "positive"])
    assert found.by_sign
    assert [row["neutral"] for row in found.confusion.values()] == [0, 0]


def test_the_command_reports_bad_rows_and_measures_the_rest(offline, tmp_path):
    file = tmp_path / "labelled.csv"
    rows = [
        f'"{GOOD}",Positive',
        f'"{BAD} \x1b[2J [bold]",positive',
        "no idea,maybe",
        f'"{BAD}",negative',
    ]
    file.write_text("\n".join(["text,label", *rows]))
    done = offline.run("evaluate", file, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["overall"]["posts"]) == (3, 3)
    assert "line 4" in done.stderr
    assert [mistake["predicted"] for mistake in found["mistakes"]] == ["negative"]
    shown = offline.run("evaluate", file, COLUMNS="200").stdout
    assert "[bold]" in shown
    assert "\x1b" not in shown
