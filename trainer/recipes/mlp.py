"""A perceptron on n-grams, with one hidden layer of sigmoids."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn

from moodwire.models.sentiment import CLASSES
from moodwire.trainer.device import DEVICE
from moodwire.trainer.recipes.descent import arrays_of, descend
from moodwire.trainer.recipes.ngrams import NgramRecipe
from moodwire.trainer.recipes.recipe import Amount, Count, Fitted, Material


class Mlp(NgramRecipe, frozen=True, kw_only=True):
    hidden: Count = 500
    epochs: Count = 3
    rate: Amount = 3e-3

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        torch.manual_seed(material.seed)
        table = (0.1 * torch.randn(matrix.shape[1], self.hidden)).to(DEVICE).requires_grad_()
        layers = nn.Module()
        bias, out = nn.Parameter(torch.zeros(self.hidden)), nn.Linear(self.hidden, len(CLASSES))
        layers.bias, layers.out = bias, out
        layers.to(DEVICE)

        def logits_of(rows: NDArray[np.intp]) -> Tensor:
            some = matrix[rows]
            used, columns, offsets, values = (
                torch.from_numpy(each).to(DEVICE)
                for each in (*np.unique(some.indices, return_inverse=True), some.indptr, some.data)
            )
            weights = nn.functional.embedding(used, table, sparse=True)
            sums = nn.functional.embedding_bag(
                columns, weights, offsets[:-1].long(), mode="sum", per_sample_weights=values
            )
            logits: Tensor = out((sums + bias).sigmoid())
            return logits

        rates = {"rate": self.rate, "table_rate": self.rate}
        descend(logits_of, layers, table, material, epochs=self.epochs, **rates)
        return Fitted("ngram-layers", arrays_of(layers) | {"weights": table.detach().cpu().numpy()})
