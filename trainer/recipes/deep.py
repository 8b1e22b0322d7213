"""The papers' CNNs and LSTM, each with word vectors of its own, and an SVM on a CNN's features."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import SGDClassifier
from torch import Tensor, nn

from moodwire.models.errors import MoodwireError
from moodwire.models.kernels import Arrays
from moodwire.models.members.deep import FIRST_WORD, PADDING, Deep, Network, Shape, padded_ids
from moodwire.models.vocabulary import in_bytes
from moodwire.trainer.device import DEVICE, half_precision
from moodwire.trainer.recipes.descent import arrays_of, descend
from moodwire.trainer.recipes.margins import fit_linear
from moodwire.trainer.recipes.ngrams import commonest
from moodwire.trainer.recipes.recipe import (
    Amount,
    Count,
    Fitted,
    Material,
    Recipe,
    Share,
    no_words,
)
from moodwire.trainer.recipes.vectors import DIMENSIONS, word_vectors

Counts = Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)]
_SPREAD = 0.1
_CHUNK = 512


class _DeepRecipe(Recipe, frozen=True, kw_only=True):
    embeddings: Literal["static", "non-static", "random"] = "non-static"
    vectors: Path | None = None
    dimensions: Count = DIMENSIONS
    """Of random embeddings. Others are as long as the vectors that they start from."""
    words: Count = 90_000
    length: Count = 40
    hidden: Count = 600
    input_dropout: Share = 0.4
    dropout: Share = 0.5
    epochs: Count = 3
    rate: Amount = 1e-3

    def fit(self, material: Material) -> Fitted:
        tokens = material.tokens(self.normalization)
        keys = commonest(tokens.keys, self.words)
        if self.embeddings == "random":
            seeded = np.zeros((len(keys), self.dimensions), np.float32)
        else:
            seeded = word_vectors(material, self.normalization, keys, self.vectors)
        torch.manual_seed(material.seed)
        table = nn.functional.pad(torch.from_numpy(seeded), (0, 0, FIRST_WORD, 0))
        table += _SPREAD * torch.randn(table.shape) * ~table.any(dim=1, keepdim=True)
        table[PADDING] = 0
        table = table.to(DEVICE).requires_grad_(self.embeddings != "static")
        settings: dict[str, Any] = msgspec.structs.asdict(self) | {"dimensions": table.shape[1]}
        shape = msgspec.convert(settings, Shape)
        network, ids = Network(shape).to(DEVICE), padded_ids(tokens, keys, self.length)
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                # With torch's own, smaller start, nothing gets through four layers at first.
                nn.init.kaiming_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

        def logits_of(rows: NDArray[np.intp]) -> Tensor:
            # Only the batch's own words are looked up, with the padding still first.
            used, places = np.unique(np.append(PADDING, ids[rows]), return_inverse=True)
            vectors = nn.functional.embedding(torch.from_numpy(used).to(DEVICE), table, sparse=True)
            own_ids = torch.from_numpy(places[1:].reshape(len(rows), -1)).to(DEVICE)
            logits: Tensor = network(vectors, own_ids)
            return logits

        rates = {"rate": self.rate, "table_rate": 2 * self.rate}
        descend(logits_of, network, table, material, epochs=self.epochs, **rates)
        described: Arrays = {
            "shape": np.frombuffer(msgspec.json.encode(shape), np.uint8),
            "keys": keys,
        }
        vectors = in_bytes(table.detach().cpu().numpy())
        return Fitted("deep", described | vectors | arrays_of(network))


class DeepCnn(_DeepRecipe, frozen=True, kw_only=True):
    """By default, method B's 4-conv."""

    filters: Counts = (600, 300, 150, 75)
    widths: Counts = (3,)
    flatten: bool = True
    """Otherwise each filter is pooled by maximum."""

    def __post_init__(self) -> None:
        if self.length <= (spent := len(self.filters) * (max(self.widths) - 1)):
            raise ValueError(f"`length` must be above {spent} for these filters")


class KimCnn(DeepCnn, frozen=True, kw_only=True):
    """One layer of parallel filter widths, as method A has."""

    filters: Counts = (100,)
    widths: Counts = (3, 4, 5)
    flatten: bool = False
    length: Count = 60
    hidden: Count = 100
    input_dropout: Share = 0.2


class DeepLstm(_DeepRecipe, frozen=True, kw_only=True):
    units: Count = 128
    hidden: Count = 64
    rate: Amount = 2e-3


class CnnSvm(Recipe, frozen=True, kw_only=True):
    """A trained network, with a linear SVM on its dense layer in place of its last layer."""

    network: str
    """The name of a member that comes before it."""
    c: Amount = 1.0

    def needs(self) -> list[str]:
        return [self.network]

    def fit(self, material: Material) -> Fitted:
        base = material.fitted[self.network]
        if base.form != "deep":
            raise MoodwireError(f"The recipe cnn-svm needs a network, and {self.network} is none.")
        served = Deep(base.arrays, no_words())
        shape, vectors = served.shape, served.vectors.to(DEVICE)
        ids = padded_ids(material.tokens(shape.normalization), served.keys, shape.length)
        features = np.empty((len(ids), shape.hidden), np.float32)
        network = served.network.to(DEVICE)
        with torch.inference_mode(), half_precision():
            for first in range(0, len(ids), _CHUNK):
                some = torch.from_numpy(ids[first : first + _CHUNK]).to(DEVICE)
                features[first : first + _CHUNK] = network.features(vectors, some).float().cpu()
        # liblinear would copy these dense rows at four times their size.
        svm = SGDClassifier(
            alpha=1 / (self.c * len(ids)),
            learning_rate="constant",
            eta0=1e-2 / max(float(np.square(features[:_CHUNK]).sum(axis=1).mean()), 1e-3),
            average=True,
            random_state=material.seed,
        )
        last = fit_linear(svm, features, material)
        out = {"out.weight": last["weights"].T.copy(), "out.bias": last["bias"]}
        return Fitted("deep", base.arrays | out)
