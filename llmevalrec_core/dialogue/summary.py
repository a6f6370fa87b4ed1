"""Each system's mean scores, whether it beats the baseline, and the summaries of `judge` and `converse`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import polars as pl

from llmevalrec_core.dialogue.agreement import FEWEST_RATERS, FEWEST_USERS, agreement, calibrate
from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.judge import ROLES, SCORES, Judgement
from llmevalrec_core.dialogue.results import (
    ConverseSummary,
    Debates,
    JudgeSummary,
    MeanScore,
    Openings,
    SystemComparison,
)
from llmevalrec_core.dialogue.scores import BASELINES, CUTOFFS, TOPS, baseline_table, score_table
from llmevalrec_core.errors import ModelError, RankerError
from llmevalrec_core.evaluation.intervals import ROUNDING, Mean, Resampler, critical_value, interval, verdict
from llmevalrec_core.evaluation.results import Counts, Failure, Figure
from llmevalrec_core.llm.usage import Usage

type Judged = Sequence[tuple[Dialogue, Judgement]]
RECALL = f"recall@{CUTOFFS[-1]}"


def judge_summary(
    judged: Judged, skipped: Sequence[Mapping[str, int]], llm: Usage, baseline: str, seed: int
) -> tuple[JudgeSummary, pl.DataFrame]:
    """The summary, and the scores that it comes from. `skipped` counts the dialogues that were left out, by reason."""
    if not judged:
        raise ModelError("Claude gave no usable judgement of any dialogue.")
    debated = [judgement for _, judgement in judged if judgement.debate]
    scores, calibration = calibrate(score_table(judged) if debated else score_table(judged).drop("one_call"))
    agreed = agreement(scores, seed)
    notes = [] if baseline in scores["system"] else [f"There is no verdict: no dialogue of {baseline} was judged."]
    if "overall" not in agreed:
        notes.append("The scores are a model's. Give --ratings to check them against people's.")
    elif not calibration:
        notes.append(f"The overall score is not calibrated: that takes ratings from {FEWEST_RATERS} users.")
    return JudgeSummary(
        notes=notes,
        llm=llm,
        metric="overall",
        systems={**system_figures(scores, [*SCORES, *(name for name in BASELINES if scores[name].count())], seed)},
        comparisons=compare_systems(scores, baseline, "overall", seed),
        dialogues=Counts.of(len(judged), *skipped),
        debate=_debates(debated) if debated else None,
        agreement=agreed,
        calibration=calibration,
    ), scores


def converse_summary(
    held: Mapping[str, Sequence[Dialogue] | RankerError],
    skipped: Sequence[Mapping[str, int]],
    openings: Openings,
    llm: Usage,
    seed: int,
) -> ConverseSummary:
    """`held` has each system's dialogues, the baseline's first."""
    errors = {name: str(own) for name, own in held.items() if isinstance(own, RankerError)}
    dialogues = [dialogue for own in held.values() if not isinstance(own, RankerError) for dialogue in own]
    counts = Counts.of(len(dialogues), *skipped)
    if not dialogues:
        causes = [f"{name}: {error}" for name, error in errors.items()]
        causes += [f"{count:,} skipped: {reason}." for reason, count in counts.skipped.items()]
        raise ModelError(f"No dialogue was finished. {' '.join(causes)}")
    scores = baseline_table(dialogues)
    figures, unfinished = system_figures(scores, BASELINES, seed), "No dialogue with it was finished."
    return ConverseSummary(
        notes=["The seeker is simulated. `llmevalrec judge` scores the dialogues in dialogues.jsonl."],
        llm=llm,
        metric=RECALL,
        systems={name: figures.get(name) or Failure(error=errors.get(name, unfinished)) for name in held},
        comparisons=compare_systems(scores, next(iter(held)), RECALL, seed),
        dialogues=counts,
        openings=openings,
    )


def system_figures(scores: pl.DataFrame, measures: Iterable[str], seed: int) -> dict[str, dict[str, MeanScore]]:
    return {
        system: {name: _mean_score(own[name], Resampler(own["user"], seed)) for name in measures}
        for (system,), own in scores.group_by("system", maintain_order=True)
    }


def compare_systems(scores: pl.DataFrame, baseline: str, measure: str, seed: int) -> list[SystemComparison]:
    """Differences from the baseline, with intervals that hold together for all the challengers."""
    scores = scores.drop_nulls(measure).with_columns(pl.col(measure) / TOPS[measure])
    systems = scores["system"].unique(maintain_order=True).to_list()
    challengers = [system for system in systems if system != baseline and baseline in systems]

    def compare(system: str) -> SystemComparison:
        gap = _difference(scores.filter(pl.col("system").is_in([system, baseline])), system, measure, seed)
        centre, error, n = gap.value[0], gap.error[0], gap.users
        if TOPS[measure] == 1 or error < ROUNDING:
            # A user at either end of the scale is added (Bonett and Price 2012), so that few who agree leave doubt.
            square, centre = (n * (n * error**2 + centre**2) + 2) / (n + 2), centre * n / (n + 2)
            error = np.sqrt((square - centre**2) / (n + 2))
        ends = _scaled(gap, centre, error * critical_value(n - 1, len(challengers)), TOPS[measure], lowest=-1)
        return SystemComparison(
            **ends.model_dump(), system=system, baseline=baseline, metric=measure, verdict=verdict(ends.low, ends.high)
        )

    return [compare(system) for system in challengers]


def _mean_score(scores: pl.Series, users: Resampler) -> MeanScore:
    """Wilson's interval for the mean as a share of its scale, at the effective sample size (Korn and Graubard 1998)."""
    top = TOPS[scores.name]
    mean = users.mean(scores.to_numpy()[:, None] / top)
    share, error = mean.value[0], mean.error[0]
    size = share * (1 - share) / error**2 if error > ROUNDING else max(mean.users, 1)
    weight = critical_value(np.inf if error < ROUNDING else mean.users - 1) ** 2 / size
    margin = np.sqrt(weight * abs(share * (1 - share)) + weight**2 / 4) / (1 + weight)
    ends = _scaled(mean, (share + weight / 2) / (1 + weight), margin, top)
    return MeanScore(**ends.model_dump(), dialogues=scores.count())


def _scaled(mean: Mean, centre: float, margin: float, top: float, lowest: float = 0) -> Figure:
    shares = interval(mean.value[0], margin if mean.users >= FEWEST_USERS else np.nan, lowest, centre=centre)
    return Figure(**{end: share and share * top for end, share in shares.model_dump().items()})


def _debates(judgements: Sequence[Judgement]) -> Debates:
    calls = [1 + len(ROLES) * len(judgement.debate) for judgement in judgements]
    return Debates(mean_calls=fmean(calls), most_calls=max(calls), agreed=fmean(own.agreed for own in judgements))


def _difference(pair: pl.DataFrame, system: str, measure: str, seed: int) -> Mean:
    """Written as a mean of each dialogue's pull on the difference, so that resampling users pairs the dialogues of
    those who met both systems, and keeps those who met one."""
    sign, score = pl.when(pl.col("system") == system).then(1).otherwise(-1), pl.col(measure)
    weight = sign * pl.len() / pl.len().over("system")
    pulls = pair.select((weight * score).mean() + weight * (score - score.mean().over("system")))
    mean = Resampler(pair["user"], seed).mean(pulls.to_numpy())
    users = min(pair.group_by("system").agg(pl.col("user").n_unique())["user"])
    return replace(mean, users=users)
