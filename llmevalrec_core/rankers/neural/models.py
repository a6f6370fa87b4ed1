"""The networks. Articles become vectors, and a reader's vector is matched with each candidate's."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from llmevalrec_core.data.slates import RECENT
from llmevalrec_core.rankers.neural.inputs import Articles
from llmevalrec_core.rankers.neural.layers import (
    DROPOUT,
    HEADS,
    HIDDEN,
    AdditiveAttention,
    Attention,
    SelfAttentivePool,
    shares,
    silent,
)
from llmevalrec_core.rankers.neural.text import Text, label_encoder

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


class NRMS(Network):
    """Wu et al. 2019: self-attention among a title's words, and again among a reader's clicks."""

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.clicks = SelfAttentivePool(text.width)

    def reader(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        return self.clicks(history, mask)[:, None]


class ConvolutionalPool(nn.Module):
    """Reads each word with its two neighbours, and then sums the words up."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.window, self.context = nn.Conv1d(width, HIDDEN, 3, padding=1), silent(HIDDEN, width)
        self.pool = AdditiveAttention(width)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        return self.pool(words + self.context(self.window(words.mT).mT.relu()), mask)


class NAML(Network):
    """Wu et al. 2019: attention over the views of an article, and over a reader's clicks."""

    word_pooling = ConvolutionalPool
    reads_abstracts = True

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.category, self.subcategory = label_encoder(text.width), label_encoder(text.width)
        self.views, self.clicks = AdditiveAttention(text.width), AdditiveAttention(text.width)

    def encode(self, articles: Articles) -> Tensor:
        labels = self.category(articles.category), self.subcategory(articles.subcategory)
        views = torch.stack([*self.text(articles), *labels], dim=1)
        # A view that an article lacks is all zeros.
        return self.views(views, views.any(dim=-1))

    def reader(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        return self.clicks(history, mask)[:, None]


NARROW = 32
"""The width in which each pair of a click and a candidate is worked on."""


class CAUM(Network):
    """Qi et al. 2022: a reader is described anew for each candidate.

    The candidate steers three layers: self-attention over all the clicks, a convolution over neighbouring ones, and the
    attention that sums them up.
    """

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


class Seq2Seq(Network):
    """A small transformer that reads the sequence of clicks, and decodes one step: the vector of the next."""

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.narrow = nn.Linear(text.width, HIDDEN)
        self.places = nn.Parameter(torch.randn(RECENT + 1, HIDDEN) / 2)
        self.encoder = nn.TransformerEncoderLayer(HIDDEN, HEADS, 2 * HIDDEN, DROPOUT, batch_first=True)
        self.decoder = nn.TransformerDecoderLayer(HIDDEN, HEADS, 2 * HIDDEN, DROPOUT, batch_first=True)
        self.pointer, self.widen = silent(HIDDEN, HIDDEN), silent(HIDDEN, text.width)

    def reader(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        clicks = self.encoder(self.narrow(history) + self.places[: history.shape[1]], src_key_padding_mask=~mask)
        step = self.decoder(clicks[:, :1], clicks, memory_key_padding_mask=~mask)
        # The next click is partly more of the same, which the step points back at, and partly new.
        weights = shares(self.pointer(step) @ clicks.mT / HIDDEN**0.5, mask[:, None])
        return weights @ history + self.widen(step)
