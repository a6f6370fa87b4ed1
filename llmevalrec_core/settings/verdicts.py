"""How rankers are judged."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from llmevalrec_core.settings.base import Settings

Metric = Literal["auc", "mrr", "ndcg@5", "ndcg@10", "first_hit_mrr"]


class MetricSettings(Settings):
    metric: Metric = "auc"
    """The metric that verdicts are about."""


class TrainingSettings(Settings):
    trained_until: dict[str, datetime] = {}
    """NAME=TIME: the ranker was trained on clicks before TIME, so it is not judged on them."""


def _as_share(given: object) -> object:
    return float(given.removesuffix("%")) / 100 if isinstance(given, str) and given.endswith("%") else given


class DecisionSettings(Settings):
    """What a team means to do with a lift in clicks."""

    max_loss: Annotated[float, BeforeValidator(_as_share), Field(ge=0, lt=1)] | None = None
    """Ask whether each challenger loses at most this share of the clicks, such as 2% or 0.02."""
    daily_requests: float | None = Field(default=None, gt=0)
    """Impressions a day that a real A/B test would get. By default, those of the log."""


class VerdictSettings(TrainingSettings, MetricSettings):
    position_bias: float | None = Field(None, ge=0, le=3)
    """The power by which attention falls with display position, if you have measured it. By default it is fitted."""


class GateSettings(Settings):
    """Of the command line alone: a flow has no exit status."""

    fail_on: list[Literal["better", "worse", "undecided", "withheld"]] = []
    """Exit with status 3 if any challenger gets one of these verdicts. All results are still written."""
