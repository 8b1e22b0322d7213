"""The scores at which a grade becomes -2 or +2, fitted on splits that people graded."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from moodwire.models.bundle import Bundle
from moodwire.models.sentiment import NEGATIVE, POSITIVE
from moodwire.trainer.starter.data import read_split

# For each set, the grade of its scores from the lowest up. Valence has seven steps.
SCALES = {"semeval-5point": (-2, -1, 0, 1, 2), "semeval2018-valence": (-2, -1, -1, 0, 1, 1, 2)}


def read_grades(data: Path, name: str, split: str) -> tuple[list[str], NDArray[np.intp]]:
    rows, scale = read_split(data, f"{name}.{split}"), SCALES[name]
    grades = [scale[(row.score or 0) + len(scale) // 2] for row in rows]
    return [row.text for row in rows], np.array(grades)


def fit_strong(bundle: Bundle, data: Path) -> tuple[float, float]:
    """On each side, the cut that best tells grade 2 from grade 1, with both given equal weight."""
    sets = [read_grades(data, name, "train") for name in SCALES]
    probs = bundle.probs([text for texts, _ in sets for text in texts])
    scores = probs[:, POSITIVE] - probs[:, NEGATIVE]
    grades = np.concatenate([grades for _, grades in sets])
    cuts = np.arange(50, 100) / 100

    def cut(side: int) -> float:
        strong, mild = (side * scores[grades == side * step, None] >= cuts for step in (2, 1))
        return side * float(cuts[np.argmax(strong.mean(axis=0) - mild.mean(axis=0))])

    return cut(-1), cut(1)
