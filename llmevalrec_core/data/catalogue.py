"""Annotated articles, ready for arithmetic."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Ints
from llmevalrec_core.caching import locked_cached_property
from llmevalrec_core.randomness import Keys, keys

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True, eq=False)
class Catalogue:
    articles: pl.DataFrame
    """The articles table with `vector` and `topic`. Arrays refer to an article by its row here."""

    def rows(self, article_ids: pl.Series) -> Ints:
        return article_ids.cast(self._ids).to_physical().to_numpy().astype(np.int64)

    @locked_cached_property
    def vectors(self) -> Floats:
        return self.articles["vector"].to_numpy().astype(np.float32)

    @locked_cached_property
    def words(self) -> sparse.csr_array:
        from llmevalrec_core.text.words import word_vectors

        return word_vectors(self.articles["title"])

    @locked_cached_property
    def keys(self) -> Keys:
        return keys(self.articles["article_id"])

    @locked_cached_property
    def codes(self) -> dict[str, Ints]:
        """A number for each category, subcategory and topic; 0 where there is none."""
        labels = pl.col("category", "subcategory", "topic").replace("", None).rank("dense").fill_null(0)
        return {column.name: column.to_numpy().astype(np.int64) for column in self.articles.select(labels)}

    @locked_cached_property
    def published(self) -> Floats:
        """Seconds since 1970; NaN where unknown."""
        return self.articles["published"].dt.epoch("s").cast(pl.Float64).to_numpy()

    @locked_cached_property
    def _ids(self) -> pl.Enum:
        return pl.Enum(self.articles["article_id"])
