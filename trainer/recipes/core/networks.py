"""The LSTM and the CNN, trained side by side on one table of word vectors that both adjust."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodwire.models.kernels import Arrays, Floats
from moodwire.models.members.cnn import FILTERS, WIDTHS
from moodwire.models.members.lstm import UNITS
from moodwire.models.sentiment import CLASSES
from moodwire.models.vocabulary import Encoded

VECTOR_SIZE = 64
_LONGEST_TEXT = 80
_BATCH = 128
_DROPOUT = 0.15


class Course(NamedTuple):
    """Lessons as ids, how often to go through them, and the first learning rate.

    `targets` is one array for both networks, or a stack with one for each.
    """

    batch: Encoded
    targets: Floats
    weights: Floats
    epochs: int
    rate: float


class CnnNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.ModuleList(nn.Conv1d(VECTOR_SIZE, FILTERS, width) for width in WIDTHS)
        self.out = nn.Linear(FILTERS * len(WIDTHS), len(CLASSES))

    def forward(self, vectors: Tensor) -> Tensor:
        channels = vectors.transpose(1, 2)
        pooled = [
            filters(nn.functional.pad(channels, (width - 1, 0))).max(dim=2).values
            for filters, width in zip(self.filters, WIDTHS, strict=True)
        ]
        logits: Tensor = self.out(torch.cat(pooled, dim=1).relu())
        return logits


class LstmNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(VECTOR_SIZE, UNITS, batch_first=True)
        self.out = nn.Linear(UNITS, len(CLASSES))

    def forward(self, vectors: Tensor) -> Tensor:
        logits: Tensor = self.out(self.lstm(vectors)[0].max(dim=1).values.relu())
        return logits


NETWORKS = {"lstm": LstmNetwork, "cnn": CnnNetwork}


class Networks:
    """A word's vector is its fixed features times a shared matrix, plus a correction of its own.

    The matrix lets rare words gain from what is learnt about others like them. With `start`, the
    features are that bundle's vectors already, and only the corrections move.
    """

    def __init__(self, features: Floats, start: dict[str, Arrays] | None, seed: int) -> None:
        torch.manual_seed(seed)
        self._random = np.random.default_rng(seed)
        self._features = torch.from_numpy(features)
        self._corrections = torch.zeros(len(features), VECTOR_SIZE)
        self._matrix = nn.Identity() if start else nn.Linear(features.shape[1], VECTOR_SIZE, False)
        self.networks = nn.ModuleDict({name: network() for name, network in NETWORKS.items()})
        for name, network in self.networks.items():
            if start:
                network.load_state_dict({k: torch.tensor(v) for k, v in start[name].items()})
        for weights in self._matrix.parameters():
            nn.init.normal_(weights, std=0.15)

    # oneDNN keeps a compiled routine for each shape of batch, a gigabyte in all, to gain a tenth.
    @torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    def train(self, course: Course, word_rate: float) -> None:
        """Adam for the layers, and Adagrad with one accumulator a word for the corrections."""
        steps = [rows for _ in range(course.epochs) for rows in self._batches(course.batch)]
        layers = [*self._matrix.parameters(), *self.networks.parameters()]
        optimizer = torch.optim.Adam(layers, fused=True)
        squares = torch.full((len(self._features), 1), 0.05)
        targets = torch.from_numpy(course.targets * course.weights[:, None] / course.weights.mean())
        for step, rows in enumerate(steps):
            pace = min((step + 1) / 20, 1 - step / len(steps))
            optimizer.param_groups[0]["lr"] = course.rate * pace
            words, places = self._words(course.batch, rows)
            corrections = self._corrections[words].requires_grad_()
            vectors = self._matrix(self._features[words]) + corrections
            # One mask a text, which is far cheaper to draw than one a token.
            kept = torch.rand(len(rows), 1, VECTOR_SIZE) > _DROPOUT
            inputs = nn.functional.embedding(places, vectors) * (kept / (1 - _DROPOUT))
            logs = torch.stack([net(inputs).log_softmax(dim=1) for net in self.networks.values()])
            torch.autograd.backward(-(logs * targets[..., rows, :]).sum())
            optimizer.step()
            optimizer.zero_grad()
            assert corrections.grad is not None
            squares[words] += corrections.grad.square().mean(dim=1, keepdim=True)
            change = word_rate * pace * corrections.grad * squares[words].rsqrt()
            self._corrections[words] = corrections.detach() - change

    def vectors(self) -> Floats:
        with torch.no_grad():
            vectors: Floats = (self._matrix(self._features) + self._corrections).numpy()
        return vectors

    def arrays(self) -> dict[str, Arrays]:
        return {
            name: {key: weights.numpy().copy() for key, weights in network.state_dict().items()}
            for name, network in self.networks.items()
        }

    def _batches(self, batch: Encoded) -> Iterator[NDArray[np.intp]]:
        """Texts of one length together, so that nothing is padded, in random order."""
        lengths = np.minimum(np.diff(batch.offsets), _LONGEST_TEXT)
        groups = []
        for length in np.unique(lengths[lengths > 0]):
            rows = self._random.permutation(np.flatnonzero(lengths == length))
            groups += np.array_split(rows, -(-len(rows) // _BATCH))
        return (groups[index] for index in self._random.permutation(len(groups)))

    @staticmethod
    def _words(batch: Encoded, rows: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """The distinct words of some texts, and each token's place among them."""
        length = min(batch.offsets[rows[0] + 1] - batch.offsets[rows[0]], _LONGEST_TEXT)
        ids = batch.ids[batch.offsets[rows, None] + np.arange(length)]
        words, places = np.unique(ids, return_inverse=True)
        return torch.from_numpy(words.astype(np.int64)), torch.from_numpy(places.reshape(ids.shape))
