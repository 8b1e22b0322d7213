"""The training loop of the papers' networks: Adam on cross-entropy, on a GPU if there is one."""

import logging
import time
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodwire.models.kernels import Arrays
from moodwire.trainer.device import DEVICE, half_precision
from moodwire.trainer.recipes.ngrams import NEVER
from moodwire.trainer.recipes.recipe import Material

_LARGEST_BATCH, _SMALLEST_BATCH, _STEPS_A_PASS = 256, 16, 100
_WARM_UP_STEPS = 20
_REPORT_SECONDS = 60

log = logging.getLogger(__name__)


def descend(
    logits_of: Callable[[NDArray[np.intp]], Tensor],
    layers: nn.Module,
    table: Tensor,
    material: Material,
    *,
    epochs: int,
    rate: float,
    table_rate: float,
) -> None:
    """`table` has a row a word, and sparse gradients. The last of `layers` is named `out`.

    Both rates fall to zero by the end.
    """
    count = len(material.lessons)
    size = int(np.clip(count // _STEPS_A_PASS, _SMALLEST_BATCH, _LARGEST_BATCH))
    random = np.random.default_rng(material.seed)
    passes = [random.permutation(count) for _ in range(epochs)]
    steps = [order[first : first + size] for order in passes for first in range(0, count, size)]
    targets = torch.from_numpy(material.lessons.targets * material.weights[:, None]).to(DEVICE)
    # From the classes' shares, or the first steps would all go on ruling out a class never seen.
    layers.get_parameter("out.bias").data = targets.mean(dim=0).log().clamp(min=NEVER)
    optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(layers.parameters(), fused=True)]
    if table.requires_grad:
        optimizers.append(torch.optim.SparseAdam([table]))
    layers.train()
    reported = time.monotonic()
    for step, rows in enumerate(steps):
        with half_precision():
            logits = logits_of(rows)
        loss = -(logits.float().log_softmax(dim=1) * targets[rows]).sum() / size
        torch.autograd.backward(loss)
        pace = min((step + 1) / _WARM_UP_STEPS, 1 - step / len(steps))
        for optimizer, first_rate in zip(optimizers, (rate, table_rate), strict=False):
            optimizer.param_groups[0]["lr"] = first_rate * pace
            optimizer.step()
            optimizer.zero_grad()
        if time.monotonic() > reported + _REPORT_SECONDS:
            reported = time.monotonic()
            log.info("  Step %d of %d.", step + 1, len(steps))
    layers.eval()


def arrays_of(layers: nn.Module) -> Arrays:
    return {name: weights.cpu().numpy().copy() for name, weights in layers.state_dict().items()}
