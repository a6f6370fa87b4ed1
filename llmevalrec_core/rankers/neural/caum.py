"""CAUM (Qi et al. 2022): a reader is described anew for each candidate.

The candidate steers three layers: self-attention over all the clicks, a convolution over neighbouring ones, and the
attention that sums them up.
"""

import torch
from torch import Tensor, nn

from llmevalrec_core.rankers.neural.inputs import Articles
from llmevalrec_core.rankers.neural.layers import HIDDEN, Attention, shares, silent
from llmevalrec_core.rankers.neural.network import Network
from llmevalrec_core.rankers.neural.text import Text, label_encoder

NARROW = 32
"""The width in which each pair of a click and a candidate is worked on."""


class CAUM(Network):
    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.category = label_encoder(text.width)
        self.narrow_click, self.narrow_candidate = nn.Linear(text.width, NARROW), nn.Linear(text.width, NARROW)
        self.attention, self.window = Attention(NARROW), nn.Conv1d(NARROW, NARROW, 3, padding=1)
        self.merge = nn.Linear(HIDDEN + NARROW, NARROW)
        self.relevance, self.widen = silent(NARROW, 1), silent(NARROW, text.width)

    def encode(self, articles: Articles) -> Tensor:
        return super().encode(articles) + self.category(articles.category) / 2

    def reader(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        interests = self._interests(self.narrow_click(history) * mask[..., None], mask, candidates)
        likeness = candidates @ history.mT / self.text.width
        weights = shares(self.relevance(interests).squeeze(-1) + likeness, mask[:, None])
        return weights @ history + self.widen((weights[..., None, :] @ interests).squeeze(-2))

    def _interests(self, clicks: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        """Each click in the light of each candidate: slates x candidates x clicks x NARROW."""
        clue = self.narrow_candidate(candidates)[:, :, None]
        queries = clicks[:, None] + clue
        lasting = self.attention(queries.flatten(1, 2), clicks, mask).unflatten(1, queries.shape[1:3])
        passing = (self.window(clicks.mT).mT[:, None] + clue).relu()
        return self.merge(torch.cat([lasting, passing], dim=-1)).tanh()
