"""What a job returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import polars as pl

from llmevalrec_core.evaluation.results import ABTestSummary, ScoreSummary
from llmevalrec_core.report.render import page

ENDS = ("value", "low", "high")


@dataclass(frozen=True, repr=False)
class Results:
    typed: ScoreSummary | ABTestSummary
    """The summary, as an object with named fields."""
    clicks: pl.DataFrame = field(default_factory=pl.DataFrame)
    """As in clicks.parquet."""
    readers: Sequence[object] = ()
    """A few of the simulated readers, for the report."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        """As in summary.json."""
        return self.typed.model_dump()

    @property
    def answer(self) -> str:
        return self.typed.answer

    @cached_property
    def report(self) -> str:
        """As in report.html."""
        return page(self.typed, readers=self.readers)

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
        """A row for each challenger and metric."""
        return _table(self.summary["comparisons"], ["ranker", "baseline", "metric", *ENDS, "verdict", "basis"])

    @property
    def errors(self) -> dict[str, str]:
        """Why each ranker that has no figures failed."""
        return self.typed.errors

    def _repr_html_(self) -> str:
        """A notebook shows the report, in a frame that keeps its styles to itself."""
        return f'<iframe sandbox srcdoc="{escape(self.report)}" style="width: 100%; height: 36rem; border: 0"></iframe>'

    def __repr__(self) -> str:
        return "\n".join([self.answer, *(f"{name} failed: {error}" for name, error in self.errors.items())])


def _table(rows: list[dict[str, Any]], first: list[str]) -> pl.DataFrame:
    table = pl.DataFrame(rows, infer_schema_length=None) if rows else pl.DataFrame(schema=first)
    return table.select(*first, pl.exclude(first))
