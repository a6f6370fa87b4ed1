"""Claude grades a sample of each log, and corrects the embedded agent as real clicks correct Claude.

A graded impression stands for those that are not: its expected metrics are the embedded agent's, plus a weight times
Claude's difference from them (active inference, Zrnic and Candès 2024). Resampling users takes in the sample's error.
The sample is blind to the rankers, so that a further one costs nothing and moves no other's figures.
"""

from copy import replace
from dataclasses import dataclass
from math import sqrt
from typing import Any, Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Groups, flat
from llmevalrec_core.data.tables import IMPRESSION, among
from llmevalrec_core.evaluation.counterfactual import measure_lift
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.intervals import Resampler, interval
from llmevalrec_core.evaluation.lift import Lift
from llmevalrec_core.evaluation.metrics import Ranking
from llmevalrec_core.evaluation.pools import Pools
from llmevalrec_core.evaluation.results import Graded, Grading
from llmevalrec_core.randomness import bucket, keys, mix

DRIFT = 1 / 1000
"""The variance that no number of real clicks removes, in units of one impression's."""
UNCORRECTED = 1 / 100
"""That of a figure which no real click corrects."""
JACKKNIFE_GROUPS = 5


def draw(log: pl.DataFrame, size: int | None) -> pl.DataFrame:
    """The impressions with the lowest hashes. So a larger sample holds a smaller one, and a rerun draws the same."""
    lots = mix("graded", keys(log["user_id"]), keys(log["impression_id"]), log["time"].dt.epoch("s").to_numpy())
    return log if size is None else log.filter(pl.Series(lots).rank("ordinal") <= size)


def claude_share(real: Graded, simulated: Graded, *, is_logged: bool) -> float:
    """How much of Claude's difference to apply (power tuning, Angelopoulos et al. 2023).

    With everything graded it is all. It falls as the samples' own error grows beside the error that Claude can remove,
    so that a small sample leaves no wider an interval than the embedded agent alone would.
    """
    is_corrected = is_logged and real.of * UNCORRECTED > 1
    logs, removable = ([real, simulated], 1 / real.of + DRIFT) if is_corrected else ([simulated], UNCORRECTED)
    if not all(log.graded for log in logs):
        return 0.0
    return removable / (removable + sum(1 / log.graded - 1 / log.of for log in logs))


def with_grades(log: pl.DataFrame, graded: pl.DataFrame, share: float) -> pl.DataFrame:
    """The embedded agent's log, with Claude's columns in the rows that it graded.

    Those keep their earlier probabilities as `embedded`. `weight` is that of Claude's difference from them.
    """
    scored = int(log["scored"].sum()) if "scored" in log else log.height
    marked = log.with_columns(embedded=pl.when(among(log, graded)).then("probability"))
    return marked.update(graded, on=IMPRESSION).with_columns(weight=pl.lit(share * scored / max(graded.height, 1)))


def summarize_grading(real: pl.DataFrame, simulated: pl.DataFrame, share: float, price: float, seed: int) -> Grading:
    """Of logs `with_grades`. `price` is that of one impression."""
    logs, held_out = [real, simulated.filter("scored")], Outcomes(real.drop_nulls("embedded"))
    claude, embedded = (
        held_out.clicks.metrics(Ranking(held_out.slates, flat(held_out.log[name]).to_numpy()))
        for name in ("probability", "embedded")
    )
    gain = Resampler(held_out.log["user_id"], seed).mean(claude - embedded)
    counts = [Graded(graded=log["embedded"].count(), of=log.height) for log in logs]
    seen = _seen_by_claude(pl.concat(log.select("probability", "embedded") for log in logs).drop_nulls())
    return Grading(
        real=counts[0],
        simulated=counts[1],
        share=share,
        rest_usd=price * sum(log.of - log.graded for log in counts),
        narrowing=1 - sqrt((1 - seen) / (1 - seen * share)),
        gain=interval(gain.value[0], gain.margin()[0], lowest=-1),
    )


def _seen_by_claude(graded: pl.DataFrame) -> float:
    """The share of the clicks' variance that Claude accounts for, and the embedded agent does not."""
    claude, embedded = (flat(column).to_numpy() for column in graded)
    differences = Groups.of(graded["embedded"]).centre(claude - embedded)
    return min(float(differences @ differences / (embedded @ (1 - embedded) + 1e-9)), 0.9)


@dataclass(frozen=True)
class GradedPools:
    """The pools that Claude graded, with its grades and without."""

    impressions: Flags
    articles: Flags
    claude: Pools
    embedded: Pools
    share: float

    @classmethod
    def of(cls, pools: Pools, grades: pl.Series, share: float) -> Self:
        articles = grades.is_not_null().to_numpy()
        impressions = pools.groups.sum(articles) > 0
        embedded = replace(pools, log=pools.log.filter(impressions), signals=pools.signals.filter(articles))
        claude = replace(embedded, signals=embedded.signals.with_columns(grade=grades.drop_nulls()))
        return cls(impressions, articles, claude, embedded, share)

    def correct(self, lift: Lift, baseline: Floats, challenger: Floats, credible: Flags | None, **options: Any) -> Lift:
        """The embedded agent's lift, moved by what the grades change in the sample. A jackknife gives that an error."""

        def change(wanted: Flags) -> Floats:
            rows = wanted if credible is None else wanted & credible[self.impressions]
            claude, embedded = (
                measure_lift(pools, baseline[self.articles], challenger[self.articles], credible=rows, **options)
                for pools in (self.claude, self.embedded)
            )
            if not (claude and embedded):
                return np.zeros(2)
            return self.share * np.array([claude.change - embedded.change, claude.simulated - embedded.simulated])

        groups, ungraded = (
            bucket(self.claude.log["user_id"], JACKKNIFE_GROUPS, "jackknife"),
            1 - self.impressions.mean(),
        )
        whole, parts = change(groups >= 0), [change(groups != own)[0] for own in range(JACKKNIFE_GROUPS) if ungraded]
        noise = ungraded * (JACKKNIFE_GROUPS - 1) * np.var(parts or [0])
        return replace(
            lift, change=lift.change + whole[0], simulated=lift.simulated + whole[1], noise=lift.noise + noise
        )
