"""Replies as they came, and the cache that keeps them."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from llmevalrec_core.llm.prices import cost_of
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.segments import Segments


@dataclass(frozen=True)
class Reply:
    request: str
    """The key of the request."""
    payer: str
    """The run that paid for it."""
    stop_reason: str
    text: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    received: int = field(default_factory=time.time_ns)

    @classmethod
    def of(cls, message: dict[str, Any], request: str, model: str, payer: str, settings: LLMSettings) -> Self:
        used = message["usage"]
        read, written = used.get("cache_read_input_tokens") or 0, used.get("cache_creation_input_tokens") or 0
        prompt, output = used["input_tokens"] + read + written, used["output_tokens"]
        text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
        cost = cost_of(settings, model, prompt, output, read, written)
        return cls(request, payer, str(message["stop_reason"]), text, prompt, output, cost)

    @property
    def usage(self) -> Usage:
        return Usage(calls=1, input_tokens=self.input_tokens, output_tokens=self.output_tokens, cost_usd=self.cost_usd)


class ReplyCache:
    """Holds bad replies too, so that a run can tell how often it has tried. Each is checked as it is taken out."""

    def __init__(self, store: str) -> None:
        self._segments = Segments(open_store(store), "replies")

    def add(self, replies: Sequence[Reply]) -> None:
        if replies:
            rows = pl.DataFrame([vars(reply) for reply in replies])
            self._segments.add(rows.with_columns(_keys(rows["request"].to_list())))

    def find(self, requests: Collection[str]) -> list[Reply]:
        """All replies to these requests, oldest first."""
        rows = (row for part in self._segments.find_all(_keys(requests)) for row in part.drop("key").to_dicts())
        return sorted({Reply(**row) for row in rows if row["request"] in requests}, key=lambda reply: reply.received)


def _keys(requests: Collection[str]) -> pl.Series:
    return pl.Series("key", [int(request[:16], 16) for request in requests], pl.UInt64)
