"""How rankers are judged."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from llmevalrec_core.settings.base import Settings

Metric = Literal["auc", "mrr", "ndcg@5", "ndcg@10", "first_hit_mrr"]


class MetricSettings(Settings):
    metric: Metric = "auc"
    """The metric that verdicts are about."""


class TrainingSettings(Settings):
    trained_until: dict[str, datetime] = {}
    """NAME=TIME: the ranker was trained on clicks before TIME, so it is not judged on them."""


class VerdictSettings(TrainingSettings, MetricSettings):
    position_bias: float | None = Field(None, ge=0, le=3)
    """The power by which attention falls with display position, if you have measured it. By default it is fitted."""


class GateSettings(Settings):
    """Of the command line alone: a flow has no exit status."""

    fail_on: list[Literal["better", "worse", "undecided", "withheld"]] = []
    """Exit with status 3 if any challenger gets one of these verdicts. All results are still written."""
