"""The view of `validate`: how well the simulation agrees with the clicks that were hidden from it."""

from collections.abc import Sequence
from copy import replace
from statistics import fmean

from llmevalrec_core.evaluation.fewer_slots import LiftCheck
from llmevalrec_core.evaluation.results import Comparison, Figure
from llmevalrec_core.evaluation.validation import Agreement, ValidationSummary
from llmevalrec_core.evaluation.wording import METRIC_NAMES, MISSING, counted, lift, percent, signed, three_places
from llmevalrec_core.report.charts import against_diagonal, lines
from llmevalrec_core.report.rankers import PAPER_METRICS, decision, simulation_view
from llmevalrec_core.report.view import Confidence, Table, View, cells

SIMULATORS = ["simulated", "hard clicks", "history similarity", "random clicks"]


def validation_view(summary: ValidationSummary) -> View:
    view, metric, name = simulation_view(summary), summary.metric, METRIC_NAMES[summary.metric]
    estimates, figures = summary.validation.estimates, {name: own[metric] for name, own in summary.measured.items()}
    real = {ranker: figures[ranker].actual or 0 for ranker in estimates["simulated"]}
    order = sorted(real, key=real.__getitem__, reverse=True)
    series = {title: [own[ranker][metric] for ranker in order] for title, own in estimates.items()}
    points = {
        title: [*zip(map(real.__getitem__, order), series[title], strict=True)]
        for title in ("best estimate", "simulated")
    }
    simulators: dict[str, Sequence[float | None]] = {
        "real": [real[ranker] for ranker in order],
        **{title: series[title] for title in SIMULATORS},
    }
    ranks = [str(place + 1) for place in range(len(order))]
    return replace(
        view,
        title="Validation of the simulator",
        template="validation.html",
        decision=replace(decision(summary, summary.comparisons, next_step=_checked), heading="In truth"),
        trust=_record(summary),
        tables=_tables(summary),
        charts={
            **view.charts,
            "agreement": against_diagonal(points, f"Real {name}", f"Estimated {name}"),
            "simulators": lines(ranks, simulators, "Ranker's place in the real order", name),
        },
    )


def _checked(row: Comparison) -> str:
    if row.actual is None and row.metric == "ctr":
        return "The lift is checked below, on fewer slots."
    if row.actual is None:
        return "The hidden clicks give no figure."
    is_right = (row.verdict == "better") == (row.actual > 0)
    outcome = f", so the verdict was {'right' if is_right else 'wrong'}" if row.verdict in ("better", "worse") else ""
    return f"The hidden clicks give {signed(row.actual)}{outcome}."


def _record(summary: ValidationSummary) -> Confidence:
    intervals, verdicts = summary.validation.intervals[summary.metric], summary.validation.verdicts
    if intervals.coverage is None:
        return Confidence("Not checked", "The hidden clicks give no ranker a figure.")
    why = (
        f"They are {three_places(intervals.width)} wide on average. The hidden clicks are a sample too: their own "
        f"intervals are {three_places(intervals.actual_width)} wide."
    )
    if verdicts.clear_gaps:
        why += f" Real gaps of 0.08 or more that got a verdict: {verdicts.clear_gaps_decided} of {verdicts.clear_gaps}."
    grade = f"{percent(intervals.coverage, 0)} of the intervals hold the real {METRIC_NAMES[summary.metric]}"
    return Confidence(grade, why, is_sound=intervals.coverage >= 0.8 and not verdicts.wrong_sign)


def _tables(summary: ValidationSummary) -> dict[str, Table]:
    metric, name, found = summary.metric, METRIC_NAMES[summary.metric], summary.validation
    rankers = sorted(summary.measured.items(), key=lambda item: -(item[1][metric].actual or 0))
    return {
        **_lift_table(found.lift),
        "estimates": Table(
            [name, "Best estimate", "95% interval", "Real"],
            [[ranker, *cells(own[metric], three_places), three_places(own[metric].actual)] for ranker, own in rankers],
        ),
        # The paper's Table 1.
        "actual": Table(
            ["Simulated/real", *PAPER_METRICS.values()],
            [[ranker, *(_simulated_and_real(own[key]) for key in PAPER_METRICS)] for ranker, own in rankers],
        ),
        # The paper's Figure 3.
        "order": Table(
            ["Spearman with the real order", *PAPER_METRICS.values(), "Mean"],
            [[title, *map(three_places, _correlations(own))] for title, own in found.agreement.items()],
        ),
        "agreement": Table(
            [f"Agreement on {name}", "Rankers", "Kendall", "Error", "Separated pairs right"],
            [[title, *_agreement(own[metric])] for title, own in found.agreement.items()],
        ),
        "clicks": Table(
            ["Clicks", "AUC", "Accuracy", "Precision", "Recall", "F1"],
            [
                [title, *map(three_places, (own.auc, own.accuracy, own.precision, own.recall, own.f1))]
                for title, own in found.clicks.items()
            ],
        ),
    }


def _lift_table(check: LiftCheck | None) -> dict[str, Table]:
    if check is None:
        return {}
    header = [f"Lift from {counted(check.slots, 'slot')}", "Best estimate", "95% interval", "From all slots"]
    return {"lift": Table(header, [[row.ranker, *cells(row, lift), lift(row.actual)] for row in check.comparisons])}


def _simulated_and_real(figure: Figure) -> str:
    return f"{three_places(figure.simulated)}/{three_places(figure.actual)}"


def _correlations(by_metric: dict[str, Agreement]) -> list[float | None]:
    """With their mean, which is the paper's measure of a simulator."""
    each = [by_metric[metric].spearman for metric in PAPER_METRICS]
    return [*each, None if None in each else fmean(value or 0 for value in each)]


def _agreement(own: Agreement) -> list[str]:
    return [str(own.rankers), three_places(own.kendall), three_places(own.error), own.pairs or MISSING]
