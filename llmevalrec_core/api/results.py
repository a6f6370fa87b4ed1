"""What a job returns."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

ENDS = ("value", "low", "high")


@dataclass(frozen=True, repr=False)
class Results:
    summary: dict[str, Any]
    """As in summary.json."""
    clicks: pl.DataFrame = field(default_factory=pl.DataFrame)
    """As in clicks.parquet."""

    @property
    def answer(self) -> str:
        return str(self.summary["answer"])

    @property
    def rankers(self) -> pl.DataFrame:
        """A row for each ranker and metric."""
        return _table(
            [
                {"ranker": name, "metric": metric, **figure}
                for name, figures in self.summary["rankers"].items()
                for metric, figure in figures.items()
                if isinstance(figure, dict)
            ],
            ["ranker", "metric", *ENDS],
        )

    @property
    def comparisons(self) -> pl.DataFrame:
        """A row for each challenger."""
        return _table(self.summary["comparisons"], ["ranker", "baseline", "metric", *ENDS, "verdict", "basis"])

    @property
    def errors(self) -> dict[str, str]:
        """Why each ranker that has no figures failed."""
        return {name: figures["error"] for name, figures in self.summary["rankers"].items() if "error" in figures}

    def __repr__(self) -> str:
        return "\n".join([self.answer, *(f"{name} failed: {error}" for name, error in self.errors.items())])


def _table(rows: list[dict[str, Any]], first: list[str]) -> pl.DataFrame:
    table = pl.DataFrame(rows, infer_schema_length=None) if rows else pl.DataFrame(schema=first)
    return table.select(*first, pl.exclude(first))
