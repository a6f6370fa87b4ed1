"""What the networks share: articles become vectors, and a reader's vector is matched with each candidate's."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from llmevalrec_core.rankers.neural.inputs import Articles
from llmevalrec_core.rankers.neural.layers import SelfAttentivePool, silent
from llmevalrec_core.rankers.neural.text import Text

PACE = 30
"""Adam moves every weight at one rate, at which a lone scale would hardly move in a short training."""


class Network(nn.Module, ABC):
    word_pooling: ClassVar[type[nn.Module]] = SelfAttentivePool
    reads_abstracts: ClassVar[bool] = False

    def __init__(self, text: Text) -> None:
        super().__init__()
        self.text = text
        self.anyone = nn.Parameter(torch.zeros(text.width))
        """Heads every history, so that a reader with no clicks gets what readers like in general."""
        self.appeal = silent(text.width, 1)
        self.log_scale = nn.Parameter(torch.zeros(()))
        """How much the match with the reader counts, beside a candidate's appeal to all."""

    def encode(self, articles: Articles) -> Tensor:
        """A vector per article."""
        return self.text(articles)[0]

    @abstractmethod
    def reader(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        """For each slate, one vector or one per candidate. The history has its latest click first."""

    def forward(self, vectors: Tensor, history: Tensor, candidates: Tensor) -> Tensor:
        """The logits of `candidates`. They and `history` are rows of `vectors`, with a row per slate."""
        mask = pad(history >= 0, (1, 0), value=True)
        read = torch.cat([self.anyone.expand(len(history), 1, -1), embedding(history.clamp(min=0), vectors)], dim=1)
        shown = embedding(candidates, vectors)
        match = (self.reader(read * mask[..., None], mask, shown) * shown).sum(-1) / self.text.width**0.5
        return match * (PACE * self.log_scale).exp() + self.appeal(shown).squeeze(-1)
