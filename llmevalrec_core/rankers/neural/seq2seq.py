"""A small transformer that reads the sequence of clicks, and decodes one step: the vector of the next."""

import torch
from torch import Tensor, nn

from llmevalrec_core.data.slates import RECENT
from llmevalrec_core.rankers.neural.layers import DROPOUT, HEADS, HIDDEN, shares, silent
from llmevalrec_core.rankers.neural.network import Network
from llmevalrec_core.rankers.neural.text import Text


class Seq2Seq(Network):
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
