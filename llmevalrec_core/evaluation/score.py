"""Rankers' metrics on a labelled log, with no simulation."""

from copy import replace

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.evaluation.intervals import SIDES, Resampler, compared, interval, verdict
from llmevalrec_core.evaluation.metrics import METRICS, Ranking, labels_of
from llmevalrec_core.evaluation.position import PositionEffect, bounded, slots_of
from llmevalrec_core.evaluation.results import Comparison, Counts, Figure, Pair, ScoreSummary, Verdict
from llmevalrec_core.evaluation.screening import SAME, SELECTIVE, Lead, credible, is_selective
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.verdicts import Metric

BOTS = "The lead rests on a few users who are far more active than the rest, or keep clicking one ranker's first item."
POSITION = "The lead may come from being shown first. `simulate` takes that effect out, and does best with positions."
LEAK = "The lead of {0} looks like the result of training on these clicks. Score it on later ones."


def score_log(log: pl.DataFrame, scores: dict[str, Floats], metric: Metric, seed: int) -> ScoreSummary:
    """The first ranker is the baseline."""
    clicks, resampler = labels_of(log), Resampler(log["user_id"], seed)
    baseline, *challengers = scores
    rankings = {name: Ranking(clicks.slates, own) for name, own in scores.items()}
    column, values = METRICS.index(metric), {name: clicks.metrics(own) for name, own in rankings.items()}

    def figures(name: str) -> dict[str, Figure]:
        mean = resampler.mean(values[name])
        return dict(zip(METRICS, map(interval, mean.value, mean.margin(), strict=True), strict=True))

    def compare(name: str) -> Comparison:
        gap = resampler.mean((values[name] - values[baseline])[:, [column]])
        figure = interval(gap.value[0], gap.margin(len(challengers))[0], lowest=-1)
        row = compared(Pair(ranker=name, baseline=baseline, metric=metric), replace(figure, basis="observed"))
        if np.nanmax(abs(values[name] - values[baseline]), initial=0) == 0 and clicks.scorable.any():
            return replace(row, reason=SAME)
        reason = row.verdict != "undecided" and objection(name, row.verdict)
        return replace(row, verdict="withheld", reason=reason) if reason else row

    def objection(name: str, found: Verdict) -> str | None:
        """The figures stay as MIND's scorer has them. A verdict must survive what `simulate` takes out."""
        rows, gaps = np.ones(log.height, bool), values[name] - values[baseline]
        for own, rival in ((name, baseline), (baseline, name)):
            if is_selective(~rankings[own].unscored, values[rival][:, :1], resampler):
                return SELECTIVE.format(own)
            rows &= credible(log, rankings[own]) & ~rankings[own].unscored
        gap = resampler.mean(gaps, 1.0 * rows)
        ends = gap.value + SIDES * gap.margin(len(challengers))
        if verdict(*ends[:, column]) != found:
            return BOTS
        if (slots := slots_of(log, rankings[baseline])) is not None:
            effect = PositionEffect.of(log, rows, slots, np.ones(len(slots)), [scores[name], scores[baseline]], None)
            gain = effect.gains[0] - effect.gains[1]
            gap = resampler.mean(gaps - gain.added - gain.influence, 1.0 * rows)
            margin = replace(gap, error=np.hypot(gap.error, gain.doubt(gap.error))).margin(len(challengers))
            if verdict(*bounded(gap.value + SIDES * margin, ends, gain.direction, gain.presumed)[:, column]) != found:
                return POSITION
        winner, rival = (name, baseline) if found == "better" else (baseline, name)
        lead = Lead(np.where(rows, values[winner][:, 0], np.nan), values[rival][:, 0], resampler)
        return LEAK.format(winner) if lead.is_incredible() or lead.fades() else None

    skipped = {"no click": np.sum(clicks.counts == 0), "only clicks": np.sum(clicks.counts == clicks.slates.sizes)}
    return ScoreSummary(
        metric=metric,
        rankers={name: figures(name) for name in values},
        comparisons=[compare(name) for name in challengers],
        impressions=Counts.of(int(clicks.scorable.sum()), {why: int(count) for why, count in skipped.items()}),
        llm=Usage(),
    )
