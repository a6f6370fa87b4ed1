"""The two ways from an article's text to a vector: through its words, or through a frozen language model."""

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import embedding

from llmevalrec_core.rankers.neural.glove import WordVectors
from llmevalrec_core.rankers.neural.inputs import LABEL_BUCKETS, WORD_BUCKETS, Articles, tensor
from llmevalrec_core.rankers.neural.layers import DROPOUT, HIDDEN, silent

WORD_WIDTH = 64
LABEL_WIDTH = 32


class Text(nn.Module):
    """Gives a vector for each view that it has of articles: their titles first."""

    width: int


class Words(Text):
    def __init__(self, pooling: type[nn.Module], glove: WordVectors | None, abstracts: bool) -> None:
        super().__init__()
        self.width = WORD_WIDTH
        self.embed = _Pretrained(glove) if glove else nn.Embedding(WORD_BUCKETS, WORD_WIDTH, padding_idx=0)
        self.pools = nn.ModuleList(pooling(WORD_WIDTH) for _ in range(1 + abstracts))

    def forward(self, articles: Articles) -> list[Tensor]:
        texts = zip(self.pools, (articles.title, articles.abstract), strict=False)
        return [pool(self.embed(words), words > 0) for pool, words in texts]


class Sentences(Text):
    """The catalogue's title embeddings, with a small trained correction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.adapter = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(width, HIDDEN), nn.Tanh(), silent(HIDDEN, width))

    def forward(self, articles: Articles) -> list[Tensor]:
        vectors = articles.vector * self.width**0.5
        return [vectors + self.adapter(vectors)]


def label_encoder(width: int) -> nn.Module:
    """For categories or subcategories. No label gives zeros."""
    return nn.Sequential(
        nn.Embedding(LABEL_BUCKETS, LABEL_WIDTH, padding_idx=0), nn.Linear(LABEL_WIDTH, width, bias=False)
    )


class _Pretrained(nn.Module):
    """The vectors stay frozen, so that words which training met remain comparable with those that it did not."""

    def __init__(self, glove: WordVectors) -> None:
        super().__init__()
        # Not a parameter, and so not among the stored weights.
        self.table = tensor(np.pad(glove.vectors, ((1, 0), (0, 0))))
        width = glove.vectors.shape[1]
        self.project = nn.Sequential(
            nn.LayerNorm(width, elementwise_affine=False), nn.Linear(width, WORD_WIDTH, bias=False)
        )

    def forward(self, words: Tensor) -> Tensor:
        return self.project(embedding(words, self.table))
