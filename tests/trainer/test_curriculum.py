import numpy as np
import pytest

from moodwire.models.carriers import carriers
from moodwire.models.sentiment import NEGATIVE, NEUTRAL, POSITIVE
from moodwire.trainer import curriculum
from moodwire.trainer.evidence import Evidence
from moodwire.trainer.examples import Example


def test_a_post_is_never_taught_its_label_with_its_carriers_in_sight(starter, write):
    posts = write.posts("positive", 60, "neutral") + write.posts("negative", 60, "neutral")
    lessons = curriculum.from_auto_labels(posts, [], starter)
    shown = lessons.take(np.flatnonzero(~lessons.hidden))
    assert lessons.hidden.sum() == len(posts)
    assert len(shown) > 10
    assert shown.targets == pytest.approx(starter.probs(shown.texts), abs=1e-3)


def test_a_label_gives_a_side_and_leaves_neutral_alone(starter, write):
    posts = write.posts("positive", 60, "neutral") + write.posts("negative", 60, "neutral")
    targets = curriculum.from_auto_labels(posts, [], starter).targets[:120]
    before = starter.probs([post.text for post in posts], hide_carriers=True)
    assert targets[:, NEUTRAL] == pytest.approx(before[:, NEUTRAL], abs=1e-3)
    assert (targets[:60, POSITIVE] > before[:60, POSITIVE]).all()
    assert (targets[60:, NEGATIVE] > before[60:, NEGATIVE]).all()


def test_both_classes_weigh_the_same_and_a_correction_weighs_more(starter, write):
    lessons = curriculum.from_auto_labels(
        write.posts("positive", 90) + write.posts("negative", 10), [], None
    )
    assert lessons.weights[:90].sum() == pytest.approx(lessons.weights[90:].sum())
    correction = curriculum.from_corrections([Example("fine", "neutral", human=True)])
    assert correction.weights.sum() > 10 * lessons.weights.mean()
    assert correction.targets[0].tolist() == [0, 1, 0]


def test_a_noisier_carrier_weighs_less():
    positive = sorted((c for c in carriers() if c.side > 0 and c.weight), key=lambda c: c.weight)
    noisy, sure = positive[0], positive[-1]
    posts = [Example(f"hello {carrier.token}", "positive") for carrier in (noisy, sure)]
    weights = curriculum.from_auto_labels(posts, [], None).weights
    assert weights[0] / weights[1] == pytest.approx(noisy.weight / sure.weight)


@pytest.mark.parametrize(("glue", "cue"), [(" ", "zorbly"), ("", "最高")])
def test_only_a_word_that_many_labels_agree_on_is_evidence(glue, cue):
    rng = np.random.default_rng(0)
    fillers = ["bus", "tea", "desk", "rain"] if glue else ["電車", "会社", "昼食", "天気"]
    cued, coins = np.arange(900) < 200, rng.random(900) < 0.5
    texts = [glue.join([*rng.choice(fillers, 3), *[cue] * int(has)]) for has in cued]
    evidence = Evidence(
        [*texts, "rarity"], np.append(cued | coins, True), np.ones(901), np.full((901, 3), 1 / 3)
    )
    shifts = evidence.shift([cue, *fillers, "rarity"])
    assert shifts[0] > 2
    assert not shifts[1:].any()


def test_a_judge_with_no_neutral_leaves_it_as_it_was(starter, write):
    texts = write.texts("neutral", 30)
    lessons = curriculum.from_judgements(texts, np.tile([0.99, 0, 0.01], (30, 1)), starter)
    assert lessons.targets[:, NEUTRAL] == pytest.approx(starter.probs(texts)[:, NEUTRAL], abs=1e-5)
    assert lessons.targets.sum(axis=1) == pytest.approx(1, abs=1e-5)
