"""A whole search, and the test of its winner on users that it never saw."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.evaluation.intervals import Resampler, interval, verdict
from llmevalrec_core.gues.clicks import agreement
from llmevalrec_core.gues.problem import Attempt, mean_loss
from llmevalrec_core.gues.search import Iteration, Workers, search
from llmevalrec_core.gues.split import HELD_OUT
from llmevalrec_core.settings.optimize import SearchSettings


@dataclass(frozen=True)
class Finding:
    start: str
    iterations: list[Iteration]
    test: dict[str, Any] | None
    """None where the starting prompt won, and left nothing to test."""

    @property
    def winner(self) -> str:
        return self.iterations[-1].winner

    @property
    def is_better(self) -> bool:
        return self.test is not None and self.test["verdict"] == "better"


def find_prompt(start: str, cases: pl.DataFrame, workers: Workers, settings: SearchSettings) -> Finding:
    iterations = search(start, int(cases["block"].to_numpy().max()) + 1, workers, settings)
    if (winner := iterations[-1].winner) == start:
        return Finding(start, iterations, None)
    before, after = workers.attempts([start, winner], HELD_OUT)
    return Finding(start, iterations, compare(cases.filter(block=HELD_OUT), before, after, settings))


def compare(log: pl.DataFrame, before: Attempt, after: Attempt, settings: SearchSettings) -> dict[str, Any]:
    """The paper's Table 3 and AUC, on the impressions that both prompts answered. Only the loss decides."""
    old, new = agreement(log, before.outputs), agreement(log, after.outputs)
    columns = np.hstack([old.to_numpy(), new.to_numpy(), (new - old).to_numpy()])
    means = Resampler(log["user_id"], settings.seed).mean(columns)
    values, margins = means.value.reshape(3, -1), means.margin().reshape(3, -1)
    figures = {
        name: {
            side: interval(values.item(row, column), margins.item(row, column), lowest).model_dump()
            for row, (side, lowest) in enumerate({"before": 0, "after": 0, "difference": -1}.items())
        }
        for column, name in enumerate(old.columns)
    }
    gain, sound = figures[settings.loss]["difference"], means.users >= MIN_REAL_USERS and mean_loss([after]) < math.inf
    return {
        "verdict": verdict(gain["low"], gain["high"]) if sound else "withheld",
        "impressions": int(np.isfinite(columns[:, -1]).sum()),
        "figures": figures,
    }
