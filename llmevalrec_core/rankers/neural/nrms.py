"""NRMS (Wu et al. 2019): self-attention among a title's words, and again among a reader's clicks."""

from torch import Tensor

from llmevalrec_core.rankers.neural.layers import SelfAttentivePool
from llmevalrec_core.rankers.neural.network import Network
from llmevalrec_core.rankers.neural.text import Text


class NRMS(Network):
    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.clicks = SelfAttentivePool(text.width)

    def reader(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        return self.clicks(history, mask)[:, None]
