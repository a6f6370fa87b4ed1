"""Parts that several networks use. A mask is true where a sequence holds an item, and false on its padding."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

HIDDEN = 64
HEADS = 4
DROPOUT = 0.2


def silent(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts at zero, so that the branch that ends in it adds nothing until it has learnt something."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def shares(logits: Tensor, mask: Tensor) -> Tensor:
    """A softmax over the items. A sequence with none gets zeros."""
    return logits.masked_fill(~mask, -1e9).softmax(-1) * mask


class AdditiveAttention(nn.Module):
    """Sums a sequence up as a weighted mean. It starts as the plain mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.importance = nn.Sequential(nn.Linear(width, HIDDEN), nn.Tanh(), silent(HIDDEN, 1))

    def forward(self, items: Tensor, mask: Tensor) -> Tensor:
        return (shares(self.importance(items).squeeze(-1), mask)[:, None] @ items).squeeze(1)


class Attention(nn.Module):
    """Multi-head attention: what each query gathers from the items, in HIDDEN dimensions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, HIDDEN, bias=False) for _ in range(3))

    def forward(self, queries: Tensor, items: Tensor, mask: Tensor) -> Tensor:
        parts = self.query(queries), self.key(items), self.value(items)
        heads = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        return scaled_dot_product_attention(*heads, attn_mask=mask[:, None, None]).transpose(1, 2).flatten(2)


class SelfAttentivePool(nn.Module):
    """Lets the items of a sequence inform each other, and then sums them up."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention, self.context = Attention(width), silent(HIDDEN, width)
        self.pool = AdditiveAttention(width)

    def forward(self, items: Tensor, mask: Tensor) -> Tensor:
        return self.pool(items + self.context(self.attention(items, items, mask)), mask)
