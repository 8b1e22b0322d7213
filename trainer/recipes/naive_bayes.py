"""Multinomial Naive Bayes."""

from scipy import sparse
from sklearn.naive_bayes import MultinomialNB

from moodwire.trainer.recipes.ngrams import NgramRecipe, linear_arrays
from moodwire.trainer.recipes.recipe import Amount, Fitted, Material


class NaiveBayes(NgramRecipe, frozen=True, kw_only=True):
    alpha: Amount = 1.0

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        model = MultinomialNB(alpha=self.alpha).fit(matrix, material.labels, material.weights)
        arrays = linear_arrays(model.feature_log_prob_, model.class_log_prior_, model.classes_)
        return Fitted("ngram-layers", arrays)
