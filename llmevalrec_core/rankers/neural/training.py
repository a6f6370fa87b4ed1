"""The one training loop: tell a slate's click from some of the candidates that were passed over."""

import numpy as np
import torch
from torch import Tensor

from llmevalrec_core.arrays import Flags, Groups, Ints
from llmevalrec_core.rankers.neural.inputs import Inputs, tensor
from llmevalrec_core.rankers.neural.models import Network

EPOCHS = 3
BATCH = 32
NEGATIVES = 8
RATE = 1e-3
MIN_STEPS, MAX_STEPS = 100, 10_000


def train(network: Network, inputs: Inputs, clicked: Flags, rng: np.random.Generator) -> None:
    """Every slate has a click, and a candidate that is not one."""
    steps = int(np.clip(EPOCHS * len(inputs.slates) / BATCH, MIN_STEPS, MAX_STEPS))
    optimizer = torch.optim.AdamW(network.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    network.train()
    for slates, candidates in zip(*_batches(inputs, clicked, steps, rng), strict=True):
        loss = -_logits(network, inputs, slates, candidates).log_softmax(dim=1)[:, 0].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()


def _batches(inputs: Inputs, clicked: Flags, steps: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """For each step, its slates, and for each of those a click followed by NEGATIVES others."""
    count, wanted = len(inputs.slates), steps * BATCH
    epochs = np.concatenate([rng.permutation(count) for _ in range(0, wanted, count)])
    slates = epochs[:wanted].reshape(steps, BATCH, 1)

    def draw(among: Flags, number: int) -> Ints:
        pools = Groups(np.bincount(inputs.slates.owner[among]))
        places = pools.starts[slates] + rng.integers(pools.sizes[slates], size=(steps, BATCH, number))
        drawn: Ints = inputs.candidates[among][places]
        return drawn

    return slates[..., 0], np.concatenate([draw(clicked, 1), draw(~clicked, NEGATIVES)], axis=-1)


def _logits(network: Network, inputs: Inputs, slates: Ints, candidates: Ints) -> Tensor:
    """Encodes each article once, however many of the slates hold it."""
    history = inputs.history_of(slates)
    used = np.union1d(history[history >= 0], candidates)
    history = np.where(history >= 0, np.searchsorted(used, history), -1)
    vectors = network.encode(inputs.articles.at(tensor(used)))
    return network(vectors, tensor(history), tensor(np.searchsorted(used, candidates)))
