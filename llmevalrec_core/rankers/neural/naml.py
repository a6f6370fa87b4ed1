"""NAML (Wu et al. 2019): attention over the views of an article, and over a reader's clicks."""

import torch
from torch import Tensor, nn

from llmevalrec_core.rankers.neural.inputs import Articles
from llmevalrec_core.rankers.neural.layers import HIDDEN, AdditiveAttention, silent
from llmevalrec_core.rankers.neural.network import Network
from llmevalrec_core.rankers.neural.text import Text, label_encoder


class ConvolutionalPool(nn.Module):
    """Reads each word with its two neighbours, and then sums the words up."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.window, self.context = nn.Conv1d(width, HIDDEN, 3, padding=1), silent(HIDDEN, width)
        self.pool = AdditiveAttention(width)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        return self.pool(words + self.context(self.window(words.mT).mT.relu()), mask)


class NAML(Network):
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
