"""How well a simulation agrees with labels that were hidden from it, beside simpler ways of getting there."""

from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from llmevalrec_core.arrays import Flags, Floats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.evidence import Outcomes, measure_real
from llmevalrec_core.evaluation.fewer_slots import LiftCheck
from llmevalrec_core.evaluation.intervals import ROUNDING, Mean, Resampler, number
from llmevalrec_core.evaluation.metrics import METRICS, Clicks, Ranking
from llmevalrec_core.evaluation.results import Comparison, Section, SimulationSummary
from llmevalrec_core.evaluation.summary import unseen_only
from llmevalrec_core.evaluation.wording import METRIC_NAMES, counted, failures
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.users.affinity import similarities

CLEAR_GAP = 0.08
"""A real gap that ought to get a verdict."""
OWN_FIGURES = {"best estimate": "value", "simulated": "simulated", "real sample alone": "observed"}

type Figures = Mapping[str, Floats]
"""For each ranker, a figure per metric. NaN where there is none."""


class Agreement(Section):
    """Of some estimates with the real figures, over the rankers that have both."""

    rankers: int
    spearman: float | None
    kendall: float | None
    error: float | None
    separated_pairs: int
    """Pairs of rankers that the hidden labels tell apart."""
    pairs_right: float | None

    @property
    def pairs(self) -> str:
        """Such as "5 of 6", or nothing if no pair is told apart."""
        return (
            f"{round(self.pairs_right * self.separated_pairs)} of {self.separated_pairs}"
            if self.pairs_right is not None
            else ""
        )


class Coverage(Section):
    coverage: float | None
    width: float | None
    actual_width: float | None
    """Of the hidden labels' own intervals."""


class VerdictRecord(Section):
    decided: int
    wrong_sign: int
    clear_gaps: int
    clear_gaps_decided: int


class ClickAccuracy(Section):
    auc: float | None
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float
    click_rate: float | None
    real_click_rate: float | None


class Validation(Section):
    estimates: dict[str, dict[str, dict[str, float | None]]]
    """By way of estimating, ranker and metric."""
    agreement: dict[str, dict[str, Agreement]]
    """By way of estimating and metric."""
    intervals: dict[str, Coverage]
    verdicts: VerdictRecord
    clicks: dict[str, ClickAccuracy]
    lift: LiftCheck | None = None


class ValidationSummary(SimulationSummary):
    validation: Validation

    @property
    def answer(self) -> str:
        """About the simulator. The rankers are only what it is tried on."""
        verdicts, agreement = self.validation.verdicts, self.validation.agreement
        pairs, error = agreement["simulated"][self.metric].pairs, agreement["best estimate"][self.metric].error
        clauses = [
            f"the simulator alone put {pairs} pairs of rankers in the right order"
            if pairs
            else "no two rankers can be told apart",
            f"{verdicts.decided - verdicts.wrong_sign} of {counted(verdicts.decided, 'verdict')} held"
            if verdicts.decided
            else "there was no verdict",
            *(
                [f"the estimates of {METRIC_NAMES[self.metric]} were off by {error:.3f} on average"]
                if error is not None
                else []
            ),
            *failures(self.errors),
        ]
        return f"Against the hidden clicks, {'; '.join(clauses)}."


@dataclass(frozen=True)
class Truth:
    """What the hidden labels say about the rankers."""

    measured: dict[str, Floats]
    """For each ranker, a row per impression and a column per metric."""
    users: Resampler

    @classmethod
    def of(cls, hidden: Outcomes, scores: Mapping[str, Floats], settings: VerdictSettings, seed: int) -> Self:
        unseen = {name: unseen_only(own, hidden.log, settings.trained_until.get(name)) for name, own in scores.items()}
        measured, _ = measure_real(hidden, unseen, settings.position_bias)
        return cls({name: own.clicked for name, own in measured.items()}, Resampler(hidden.log["user_id"], seed))

    @cached_property
    def _means(self) -> dict[str, Mean]:
        return {name: self.users.mean(own) for name, own in self.measured.items()}

    @cached_property
    def figures(self) -> Figures:
        return {name: own.value for name, own in self._means.items()}

    @cached_property
    def judged(self) -> list[str]:
        """The rankers that have a real figure."""
        return [name for name, own in self.figures.items() if not np.isnan(own).any()]

    @property
    def margins(self) -> Floats:
        """A row for each of those rankers. With one user there is no telling, and a figure could be anywhere."""
        rows = [self._means[name].margin() for name in self.judged]
        margins: Floats = np.nan_to_num(np.reshape(rows, (-1, len(METRICS))), nan=0.5)
        return margins

    @cached_property
    def orders(self) -> dict[tuple[str, str], Floats]:
        """For each pair and metric: 1 if the first is ahead, -1 if the second is, 0 if the labels cannot tell."""
        gaps = {pair: self.gap(*pair) for pair in combinations(self.judged, 2)}
        return {pair: np.where(np.abs(gap.value) > gap.margin(), np.sign(gap.value), 0) for pair, gap in gaps.items()}

    def gap(self, first: str, second: str) -> Mean:
        return self.users.mean(self.measured[first] - self.measured[second])


def validated(
    summary: SimulationSummary,
    simulated: Outcomes,
    hidden: Outcomes,
    slates: Slates,
    scores: Mapping[str, Floats],
    settings: VerdictSettings,
    seed: int,
) -> ValidationSummary:
    """The summary with `actual` beside every figure, and a section `validation`."""
    truth, rivals = Truth.of(hidden, scores, settings, seed), _rival_scores(hidden, slates)
    summary = _with_actual(summary, truth)
    clicks = {title: _top_clicks(slates, own, seed) for title, own in rivals.items()}
    estimates = {title: _reported(summary, end, truth) for title, end in OWN_FIGURES.items()}
    estimates |= _measured_on(clicks, slates, scores, truth)
    validation = Validation(
        estimates={title: {name: _by_metric(row) for name, row in own.items()} for title, own in estimates.items()},
        agreement={title: {name: agreement(own, truth, name) for name in METRICS} for title, own in estimates.items()},
        intervals=_coverage(summary, truth),
        verdicts=_verdict_record(summary.comparisons),
        clicks={
            "agent": click_accuracy(simulated.clicks.clicked, hidden.probabilities, hidden, truth.users),
            **{title: click_accuracy(clicks[title], rivals[title], hidden, truth.users) for title in rivals},
        },
    )
    return ValidationSummary(**summary.model_dump(), validation=validation)


def agreement(estimates: Figures, truth: Truth, metric: str) -> Agreement:
    from scipy import stats  # slow to import

    column = METRICS.index(metric)
    known = {name: row[column] for name, row in estimates.items() if not np.isnan(row[column])}
    own, real = np.array(list(known.values())), np.array([truth.figures[name][column] for name in known])
    ordered = len(known) > 1 and np.ptp(own) > 0 and np.ptp(real) > 0
    right = [
        np.sign(known[first] - known[second]) == order[column]
        for (first, second), order in truth.orders.items()
        if order[column] and first in known and second in known
    ]
    return Agreement(
        rankers=len(known),
        spearman=float(stats.spearmanr(own, real).statistic) if ordered else None,
        kendall=float(stats.kendalltau(own, real).statistic) if ordered else None,
        error=_mean(np.abs(own - real)),
        separated_pairs=len(right),
        pairs_right=_mean(np.array(right)),
    )


def click_accuracy(clicked: Flags, scores: Floats, hidden: Outcomes, users: Resampler) -> ClickAccuracy:
    real = hidden.clicks.clicked
    return ClickAccuracy(
        auc=number(users.mean(hidden.clicks.metrics(Ranking(hidden.slates, scores))).value[0]),
        accuracy=_mean(clicked == real),
        precision=_mean(real[clicked]),
        recall=_mean(clicked[real]),
        f1=2 * int((clicked & real).sum()) / max(int(clicked.sum() + real.sum()), 1),
        click_rate=_mean(clicked),
        real_click_rate=_mean(real),
    )


def _with_actual(summary: SimulationSummary, truth: Truth) -> SimulationSummary:
    rankers = {
        name: {metric: replace(summary.measured[name][metric], actual=real) for metric, real in _by_metric(row).items()}
        for name, row in truth.figures.items()
    }
    comparisons = [
        replace(row, actual=_by_metric(truth.gap(row.ranker, row.baseline).value).get(row.metric))
        for row in summary.comparisons
    ]
    return replace(summary, rankers=summary.rankers | rankers, comparisons=comparisons)


def _reported(summary: SimulationSummary, end: str, truth: Truth) -> Figures:
    return {name: np.array([getattr(summary.measured[name][m], end) for m in METRICS], float) for name in truth.judged}


def _measured_on(
    clicks: Mapping[str, Flags], slates: Slates, scores: Mapping[str, Floats], truth: Truth
) -> dict[str, Figures]:
    """The rankers' figures on each simulator's clicks."""
    rankings = {name: Ranking(slates.groups, scores[name]) for name in truth.judged}
    labels = {title: Clicks(slates.groups, clicked) for title, clicked in clicks.items()}
    return {
        title: {name: truth.users.mean(own.metrics(ranking)).value for name, ranking in rankings.items()}
        for title, own in labels.items()
    }


def _rival_scores(hidden: Outcomes, slates: Slates) -> dict[str, Floats]:
    """The paper's way with our agent, and its two baselines. Each clicks its top candidate."""
    return {
        "hard clicks": hidden.probabilities,
        "history similarity": similarities(slates)[0],
        "random clicks": np.zeros(len(slates.articles)),
    }


def _top_clicks(slates: Slates, scores: Floats, seed: int) -> Flags:
    clicked = np.zeros(len(scores), dtype=bool)
    clicked[slates.in_order_of(scores, seed)[slates.groups.starts]] = True
    return clicked


def _coverage(summary: SimulationSummary, truth: Truth) -> dict[str, Coverage]:
    low, actual, high = (
        np.reshape(list(_reported(summary, end, truth).values()), (-1, len(METRICS)))
        for end in ("low", "actual", "high")
    )
    covered = (low - ROUNDING <= actual) & (actual <= high + ROUNDING)
    figures = {"coverage": covered, "width": high - low, "actual_width": 2 * truth.margins}
    return {
        metric: Coverage(**{name: _mean(own[:, column]) for name, own in figures.items()})
        for column, metric in enumerate(METRICS)
    }


def _verdict_record(comparisons: list[Comparison]) -> VerdictRecord:
    gaps = [(row.verdict, row.actual) for row in comparisons if row.actual is not None]
    decided = [(verdict, gap) for verdict, gap in gaps if verdict in ("better", "worse")]
    return VerdictRecord(
        decided=len(decided),
        wrong_sign=sum((verdict == "better") != (gap > 0) for verdict, gap in decided),
        clear_gaps=sum(abs(gap) >= CLEAR_GAP for _, gap in gaps),
        clear_gaps_decided=sum(abs(gap) >= CLEAR_GAP for _, gap in decided),
    )


def _by_metric(row: Floats) -> dict[str, float | None]:
    return dict(zip(METRICS, map(number, row), strict=True))


def _mean(values: Floats | Flags) -> float | None:
    return float(values.mean()) if len(values) else None
