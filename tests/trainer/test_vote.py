import numpy as np
import pytest

from moodwire.models.manifest import Vote
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.recipes.vote import even_vote, fit_vote

LESSONS = Lessons.of(["x"] * 600, certain(["negative", "neutral", "positive"] * 200))
RIGHT = 0.7 * LESSONS.targets + 0.1


def fitted(kind, members):
    return fit_vote(kind, members, LESSONS, even_vote(list(members), kind))


def test_a_calibrated_vote_favours_the_member_that_is_right():
    vote = fitted("calibrated", {"right": RIGHT, "wrong": np.roll(RIGHT, 1, axis=1)})
    assert vote.weights == pytest.approx({"right": 5, "wrong": 1})
    assert vote.sharpness > 1


def test_a_searched_vote_finds_whole_weights_that_outvote_a_louder_wrong_member():
    timid = 0.2 * LESSONS.targets + 0.8 / 3
    members = {"timid": timid, "wrong": np.roll(RIGHT, 1, axis=1)}
    vote = fitted("searched", members)
    assert vote.weights == {"timid": 4, "wrong": 1}
    assert LESSONS.accuracy(vote.combine(members)) == 1


def test_a_majority_counts_ballots_and_breaks_a_tie_by_probability():
    sure, unsure = np.array([[0.99, 0, 0.01]], np.float32), np.array([[0.4, 0, 0.6]], np.float32)
    three = Vote(dict.fromkeys("abc", 1), majority=True)
    found = three.combine({"a": sure, "b": unsure, "c": unsure})
    assert found[0] == pytest.approx([1 / 3, 0, 2 / 3], abs=1e-3)
    two = Vote(dict.fromkeys("ab", 1), majority=True)
    assert two.combine({"a": unsure[:, ::-1], "b": sure[:, ::-1]}).argmax() == 2
