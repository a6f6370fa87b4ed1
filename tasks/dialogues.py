"""How dialogues pass between tasks."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import TypeVar

import polars as pl

from llmevalrec_core.dialogue.dialogues import Dialogue, Record
from llmevalrec_core.store.results import Ref
from tasks.loading import load_table

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class DialogueShard:
    """Some consecutive `dialogues` of a result."""

    source: Ref
    first: int
    size: int

    @classmethod
    def split(cls, source: Ref, most: int) -> list[DialogueShard]:
        """Into shards of even size, since each gets the same share of the calls in flight."""
        count = source.facts["dialogues"]
        size = ceil(count / ceil(count / most))
        return [cls(source, first, size) for first in range(0, count, size)]

    def dialogues(self) -> list[Dialogue]:
        return unpacked(load_table(self.source, "dialogues").slice(self.first, self.size), Dialogue)


def packed(records: Iterable[Record]) -> pl.DataFrame:
    return pl.DataFrame({"json": [record.model_dump_json() for record in records]}, {"json": pl.String})


def unpacked[R: Record](table: pl.DataFrame, kind: type[R]) -> list[R]:
    return [kind.model_validate_json(text) for text in table["json"]]


def gathered[R: Record](shards: Iterable[Ref], name: str, kind: type[R]) -> list[R]:
    return [record for shard in shards for record in unpacked(shard.table(name), kind)]
