"""Click agents. Each appraises candidates, and calibration turns its signals into click probabilities."""

from typing import Protocol

import polars as pl

from llmevalrec_core.data.slates import Slates


class ClickAgent(Protocol):
    def signals(self, slates: Slates) -> pl.DataFrame:
        """A row of signals per candidate of the profiled slates. A slate that it failed on gets nulls."""
