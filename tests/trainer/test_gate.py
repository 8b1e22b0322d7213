import json
from pathlib import Path

import numpy as np
import pytest

from moodwire.models.sentiment import CLASSES, Probs, Sentiment
from moodwire.trainer import gate
from moodwire.trainer.examples import Example, text_keys

CHECKS = gate.behaviour_checks()
SIDES = ("negative", "positive")
HELD_OUT = [Example(f"post {n}", SIDES[n % 2]) for n in range(2000)]
OWN = [Example(f"own {n}", CLASSES[n % 3], human=True) for n in range(600)]
EXAM = gate.Exam(held_out=HELD_OUT, gate_file=OWN, unlabelled=[f"plain {n}" for n in range(800)])


class Scripted:
    """A bundle that is wrong on the given examples, and calls so many plain posts neutral."""

    def __init__(self, *wrong, neutral=400):
        self.says = {e.text: e.label for e in [*CHECKS, *HELD_OUT, *OWN]}
        self.says |= {e.text: SIDES[e.label != "positive"] for part in wrong for e in part}
        self.says |= dict.fromkeys(EXAM.unlabelled[:neutral], "neutral")

    def probs(self, texts, hide_carriers=False):
        return np.eye(3)[[CLASSES.index(self.says.get(text, "positive")) for text in texts]]

    def score(self, texts):
        rows = self.probs(texts)
        return [Sentiment(CLASSES[row.argmax()], 0, 0, Probs(*row), None) for row in rows]


@pytest.mark.parametrize(
    ("candidate", "passes", "reason"),
    [
        (Scripted(HELD_OUT[:300]), True, "from 80.0% to 85.0%"),
        (Scripted(HELD_OUT[:300], OWN[:2]), True, "gain"),
        (Scripted(HELD_OUT[:400]), False, "No real gain"),
        (Scripted(HELD_OUT[400:790]), False, "No real gain"),
        (Scripted(HELD_OUT[:450]), False, "loss: agreement"),
        (Scripted(CHECKS[:12]), False, "loss: recall on the behaviour checks"),
        (Scripted(CHECKS[:3]), False, "loss: the share of behaviour checks on the right side"),
        (Scripted(OWN[:12]), False, "loss: recall on the gate file"),
        (Scripted(neutral=300), False, "loss: the share of neutral"),
        (Scripted(neutral=500), False, "loss: the share of neutral"),
    ],
)
def test_only_a_real_gain_with_no_real_loss_passes(candidate, passes, reason):
    serving = Scripted(HELD_OUT[:400])
    verdict = gate.judge(gate.compare(candidate, serving, serving, EXAM))
    assert verdict[0] is passes
    assert reason in verdict[1]


def test_small_losses_cannot_add_up():
    base, serving, candidate = (Scripted(HELD_OUT[: 400 - 30 * n], OWN[:n]) for n in (0, 3, 6))
    assert gate.judge(gate.compare(candidate, serving, serving, EXAM))[0]
    passed, reason = gate.judge(gate.compare(candidate, serving, base, EXAM))
    assert not passed
    assert "from the base's 100.0% to 99.0%" in reason


def test_a_gain_on_the_checks_alone_promotes_nothing():
    serving = Scripted([check for check in CHECKS if check.label != "neutral"][:40])
    assert not gate.judge(gate.compare(Scripted(), serving, serving, EXAM))[0]


def test_siding_with_the_larger_class_earns_only_half():
    lopsided = HELD_OUT[1::2] + HELD_OUT[:100:2]
    assert gate.credit(Scripted(HELD_OUT[::2]), lopsided).mean() == pytest.approx(0.5)


def test_the_checks_are_distinct_from_the_text_cases_and_the_starter_passes_most(starter):
    lines = (Path(__file__).parents[1] / "models/text-cases.jsonl").read_text().splitlines()
    cases = text_keys([json.loads(line)["text"] for line in lines])
    assert not set(cases) & set(text_keys([check.text for check in CHECKS]))
    assert gate.credit(starter, CHECKS).mean() > 0.75
