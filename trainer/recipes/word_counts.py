"""The baseline that learns nothing: positive words against negative ones."""

from pathlib import Path

import numpy as np

from moodwire.models.ngrams import Ngrams, Reading
from moodwire.models.normalization import normalize
from moodwire.models.sentiment import NEGATIVE, POSITIVE
from moodwire.trainer.recipes.ngrams import linear_arrays
from moodwire.trainer.recipes.recipe import Fitted, Material, Recipe, no_words


class WordCounts(Recipe, frozen=True, kw_only=True):
    """Each file has one word a line, and comments after `;`, as Hu and Liu's lexicon has."""

    positive: Path
    negative: Path

    def fit(self, material: Material) -> Fitted:
        sides = []
        for path in (self.negative, self.positive):
            lines = path.read_text("utf-8-sig", "replace").splitlines()
            batch = no_words().read([line.partition(";")[0] for line in lines])
            tokens = normalize(batch, self.normalization)
            sides.append(tokens.keys[tokens.offsets[:-1][np.diff(tokens.offsets) == 1]])
        keys = np.unique(np.concatenate(sides))
        margins = np.isin(keys, sides[1]).astype(float) - np.isin(keys, sides[0])
        # The half makes a tie positive.
        arrays = linear_arrays(margins[None], np.array([0.5]), np.array([NEGATIVE, POSITIVE]))
        reading = Reading(self.normalization, 1, "count")
        ngrams = Ngrams(reading, keys, np.ones(len(keys), np.float32))
        return Fitted("ngram-layers", ngrams.arrays() | arrays)
