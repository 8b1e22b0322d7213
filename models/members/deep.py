"""The papers' networks, which are too heavy for a small kernel and so are served by torch."""

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from moodwire.models.hashing import positions
from moodwire.models.kernels import Arrays, Floats, Ints, Keys
from moodwire.models.normalization import Normalization, normalize
from moodwire.models.sentiment import CLASSES
from moodwire.models.tokens import Tokens
from moodwire.models.vocabulary import Encoded, Vocabulary

# Ids that come before those of the known words. The padding's vector is zero.
PADDING, UNKNOWN, FIRST_WORD = range(3)
# oneDNN compiles a routine for each shape that it meets, so row counts are rounded up to this.
_ROUND = 128
_LSTM_GROUP = 64
_CHUNK = 256


class Shape(msgspec.Struct, frozen=True, kw_only=True):
    """Word vectors, then convolutions or an LSTM, then a dense layer, then the classes."""

    normalization: Normalization
    length: int
    dimensions: int
    filters: tuple[int, ...] = ()
    """One number a layer of convolutions. Each layer has that many filters of each width."""
    widths: tuple[int, ...] = (3,)
    flatten: bool = False
    units: int = 0
    """The size of the LSTM, for a network with no filters."""
    hidden: int
    input_dropout: float
    dropout: float


class Convolutions(nn.Module):
    """Texts are padded with zero vectors at their ends, where every window gives the same result.

    So that result is worked out once, in a last row that follows the rows of the real tokens.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        sizes = [shape.dimensions, *(count * len(shape.widths) for count in shape.filters)]
        self.layers = nn.ModuleList(
            nn.ModuleList(nn.Linear(width * size, count) for width in shape.widths)
            for size, count in zip(sizes, shape.filters, strict=False)
        )
        self._shape = shape
        self._windows = shape.length - len(shape.filters) * (max(shape.widths) - 1)
        self.size = sizes[-1] * (self._windows if shape.flatten else 1)

    def forward(self, vectors: Tensor, ids: Tensor) -> Tensor:
        real, widest = ids != PADDING, max(self._shape.widths)
        count = int(real.sum())
        spare = _ROUND - count % _ROUND
        rows = nn.functional.embedding(nn.functional.pad(ids[real], (0, spare)), vectors, PADDING)
        rows = dropped(rows, self._shape.input_dropout, self.training)
        places = torch.full_like(ids, count).masked_scatter(real, _counting(count, ids))
        reach = nn.functional.pad(places, (0, widest - 1), value=count).unfold(1, widest, 1)[real]
        reach = nn.functional.pad(reach, (0, 0, 0, spare), value=count)
        for layer in self.layers:
            assert isinstance(layer, nn.ModuleList)
            windows = nn.functional.embedding(reach, rows).flatten(1)
            rows = torch.cat([each(windows[:, : each.in_features]) for each in layer], 1).relu()
        if self._shape.flatten:
            return nn.functional.embedding(places[:, : self._windows], rows).flatten(1)
        used = min(self._windows, int(real.sum(dim=1).max()) + 1)
        return nn.functional.embedding(places[:, :used], rows).max(dim=1).values


class Recurrence(nn.Module):
    """An LSTM's state after a text's last word. Texts of like length go through it together."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.lstm = nn.LSTM(shape.dimensions, shape.units, batch_first=True)
        self.size, self._dropout = shape.units, shape.input_dropout

    def forward(self, vectors: Tensor, ids: Tensor) -> Tensor:
        lengths, order = (ids != PADDING).sum(dim=1).clamp(min=1).sort()
        states = []
        for first in range(0, len(order), _LSTM_GROUP):
            rows, ends = order[first : first + _LSTM_GROUP], lengths[first : first + _LSTM_GROUP]
            inputs = nn.functional.embedding(ids[rows, : int(ends[-1])], vectors, PADDING)
            outputs, _ = self.lstm(dropped(inputs, self._dropout, self.training))
            states.append(outputs[_counting(len(rows), ids), ends - 1])
        return torch.cat(states)[order.argsort()]


class Network(nn.Module):
    """Takes a table of word vectors, and each text as a padded row of positions in it."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.body = Convolutions(shape) if shape.filters else Recurrence(shape)
        self.dense = nn.Linear(self.body.size, shape.hidden)
        self.out = nn.Linear(shape.hidden, len(CLASSES))
        self._dropout = shape.dropout

    def features(self, vectors: Tensor, ids: Tensor) -> Tensor:
        activations: Tensor = self.dense(self.body(vectors, ids)).relu()
        return activations

    def forward(self, vectors: Tensor, ids: Tensor) -> Tensor:
        features = dropped(self.features(vectors, ids), self._dropout, self.training)
        logits: Tensor = self.out(features)
        return logits


class Deep:
    """Word `i` of the sorted `keys` has the vector `codes[j] * scales[j]`, j = i + FIRST_WORD."""

    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        self.shape = msgspec.json.decode(arrays["shape"].tobytes(), type=Shape)
        self.keys = arrays["keys"]
        self.vectors = torch.from_numpy(arrays["codes"] * arrays["scales"][:, None])
        self.network = Network(self.shape).eval()
        names = self.network.state_dict()
        self.network.load_state_dict({name: torch.tensor(arrays[name]) for name in names})

    @torch.inference_mode()
    def probs(self, batch: Encoded) -> Floats:
        ids = padded_ids(normalize(batch, self.shape.normalization), self.keys, self.shape.length)
        probs = np.empty((len(ids), len(CLASSES)), np.float32)
        for first in range(0, len(ids), _CHUNK):
            logits = self.network(self.vectors, torch.from_numpy(ids[first : first + _CHUNK]))
            probs[first : first + _CHUNK] = logits.softmax(dim=1)
        return probs


def padded_ids(tokens: Tokens, keys: Keys, length: int) -> Ints:
    """A row a text: its first `length` words, and padding."""
    counts = np.diff(tokens.offsets)
    ids = np.full((len(counts), length), PADDING, np.int32)
    early = np.arange(len(tokens.keys)) - np.repeat(tokens.offsets[:-1], counts) < length
    # An unknown word has the position -1, and so the id UNKNOWN.
    ids[np.arange(length) < counts[:, None]] = positions(keys, tokens.keys[early]) + FIRST_WORD
    return ids


def dropped(values: Tensor, share: float, training: bool) -> Tensor:
    """Dropout, by bytes drawn eight at a time: torch's own draws cost as much as a layer."""
    if not training or not share:
        return values
    draws = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
    noise = draws.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    cut = min(round(256 * share), 255)
    return values * (noise >= cut) * (256 / (256 - cut))


def _counting(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, dtype=like.dtype, device=like.device)
