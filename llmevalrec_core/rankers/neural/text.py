"""The two ways from an article's text to a vector: through its words, or through a frozen language model."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, layer_norm, normalize, pad

from llmevalrec_core.rankers.neural.inputs import LABEL_BUCKETS, Articles, tensor
from llmevalrec_core.rankers.neural.layers import DROPOUT, HIDDEN, silent
from llmevalrec_core.rankers.neural.vocabulary import WORD_WIDTH, WordVectors

COMMON_WORDS = 10_000
LENGTH_GROUPS = 3
LABEL_WIDTH = 32


class Text(nn.Module):
    """Gives a vector for each view that it has of articles: their titles first."""

    width: int


class Words(Text):
    """The word vectors stay frozen, so that words which no click has trained remain comparable with the others."""

    def __init__(self, pooling: type[nn.Module], words: WordVectors, abstracts: bool) -> None:
        super().__init__()
        self.width = WORD_WIDTH
        # Not a parameter, and so not among the stored weights.
        self.table = _weighted(tensor(words.vectors))
        self.project = nn.Linear(self.table.shape[1], WORD_WIDTH, bias=False)
        # It starts as the projection that keeps most of the likeness between words.
        directions = torch.linalg.svd(self.table[:COMMON_WORDS], full_matrices=False).Vh[:WORD_WIDTH]
        self.project.weight.data = pad(directions, (0, 0, 0, WORD_WIDTH - len(directions))).contiguous()
        self.pools = nn.ModuleList(pooling(WORD_WIDTH) for _ in range(1 + abstracts))

    def forward(self, articles: Articles) -> list[Tensor]:
        texts = zip(self.pools, (articles.title, articles.abstract), strict=False)
        return [layer_norm(self._read(words, pool), [self.width]) for pool, words in texts]

    def _read(self, words: Tensor, pool: nn.Module) -> Tensor:
        """Texts of like length go together, so that little work is spent on padding."""
        lengths, order = words.count_nonzero(dim=1).clamp(min=1).sort(stable=True)
        groups = zip(order.chunk(LENGTH_GROUPS), lengths.chunk(LENGTH_GROUPS), strict=True)
        trimmed = (words[rows, : own[-1]] for rows, own in groups)
        pooled = [pool(self.project(embedding(own, self.table)), own > 0) for own in trimmed]
        return embedding(order.argsort(), torch.cat(pooled))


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


def _weighted(vectors: Tensor) -> Tensor:
    """Gives rarer words longer vectors, as IDF would under Zipf's law. Row 0 is for padding."""
    directions = normalize(vectors)
    directions -= directions[:COMMON_WORDS].mean(dim=0)
    rarity = torch.arange(2, len(vectors) + 2, device=vectors.device).log()
    return pad(directions * rarity[:, None], (0, 0, 1, 0))
