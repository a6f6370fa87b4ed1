"""The views of `score`, `simulate` and `abtest`, and the advice that goes with each verdict on a ranker."""

from collections.abc import Callable, Sequence
from copy import replace
from functools import partial

from llmevalrec_core.evaluation.results import (
    ABTestSummary,
    Comparison,
    ScoreSummary,
    SimulationSummary,
    TrustCheck,
    deciding,
)
from llmevalrec_core.evaluation.wording import METRIC_NAMES, counted, lift, named, percent, signed, three_places
from llmevalrec_core.report.charts import against_diagonal, lines
from llmevalrec_core.report.view import Confidence, Decision, Row, Table, View, cells, scored

PAPER_METRICS = {metric: METRIC_NAMES[metric] for metric in ("auc", "mrr", "ndcg@5", "ndcg@10")}
MEANINGS = {
    "ctr": "The lift is how many more clicks a ranker would get than {baseline}.",
    "auc": "AUC is how often a ranker puts a clicked article above one that was not clicked. "
    "A gain of 0.010 is one more right in a hundred than {baseline} gets.",
}
LONGEST_TEST = 90
"""Days. A longer A/B test is no way to settle an undecided lift."""
OTHER_MEANING = "{metric} is higher when clicked articles stand nearer the top. Zero is level with {baseline}."


def score_view(summary: ScoreSummary) -> View:
    metric, others = summary.metric, [name for name in PAPER_METRICS if name != summary.metric]
    header = ["Ranker", METRIC_NAMES[metric], "95% interval", *(METRIC_NAMES[other] for other in others)]
    ranking = [
        [name, *cells(own[metric], three_places), *(three_places(own[other].value) for other in others)]
        for name, own in sorted(summary.measured.items(), key=lambda item: -(item[1][metric].value or 0))
    ]
    return View(
        "Ranker comparison",
        "score.html",
        summary,
        decision(summary, summary.comparisons),
        Confidence("Measured on the log", "The log's own clicks decide, and nothing is simulated.", is_sound=True),
        [scored("Impressions", summary.impressions.scored, summary.impressions.skipped)],
        {"rankers": Table(header, ranking)},
    )


def simulation_view(summary: SimulationSummary) -> View:
    days, curve = summary.breakdown.by_day, [(point.agent, point.real) for point in summary.trust.calibration]
    by_day = {name: [day.rankers[name] for day in days.values()] for name in summary.measured}
    return replace(
        score_view(summary),
        template="simulation.html",
        trust=confidence(summary.trust, summary.verdicts),
        charts={
            "calibration": against_diagonal({"": curve}, "Agent's click probability", "Real click rate", True),
            "days": lines([day[5:] for day in days], by_day, "Day", METRIC_NAMES[summary.metric]),
        },
    )


def abtest_view(summary: ABTestSummary) -> View:
    arms, rate = summary.measured, partial(percent, places=2)
    daily = partial(lines, [str(day + 1) for day in range(len(summary.days))], x="Day", as_percent=True)
    rows = [
        [name, *cells(arm.ctr, rate), rate(arm.daily_ctr[0]), rate(arm.daily_ctr[-1])] for name, arm in arms.items()
    ]
    return View(
        "Simulated A/B test",
        "abtest.html",
        summary,
        decision(summary, summary.comparisons, log_more="Simulate more readers or more days."),
        confidence(summary.trust, summary.verdicts, "No real reader saw the slates behind"),
        [scored("Impressions in each arm", summary.impressions.scored, summary.impressions.skipped)],
        {"rankers": Table(["Arm", "CTR", "95% interval", "First day", "Last day"], rows)},
        {
            "ctr": daily({name: arm.daily_ctr for name, arm in arms.items()}, y="CTR"),
            "skill": daily({name: arm.daily_skill for name, arm in arms.items()}, y="Share of the possible gain"),
        },
    )


def decision(
    summary: ScoreSummary | ABTestSummary,
    comparisons: Sequence[Comparison],
    log_more: str = "Log more real clicks.",
    next_step: Callable[[Comparison], str] | None = None,
) -> Decision:
    """The lift in clicks decides where there is one, and the other metric then stands beside it."""
    chosen, baseline = deciding(comparisons), next(iter(summary.rankers))
    metric = "ctr" if any(row.metric == "ctr" for row in chosen) else summary.metric
    rows = [
        Row(
            row.ranker,
            row.verdict,
            row if row.metric == metric else None,
            (next_step(row) if next_step else _advice(row, log_more)) + _loss(row),
            _aside(row, [other for other in comparisons if other.ranker == row.ranker and other.metric != metric]),
        )
        for row in chosen
    ]
    name = METRIC_NAMES.get(metric)
    meaning = MEANINGS.get(metric, OTHER_MEANING).format(baseline=baseline, metric=name)
    return Decision(
        rows, summary.errors, signed if name else lift, f"Gain in {name}" if name else "Lift in clicks", meaning
    )


def confidence(trust: TrustCheck, verdicts: Sequence[Comparison], lack: str = "No real click corrects") -> Confidence:
    check = (
        f"On {counted(trust.impressions, 'real impression')}, the simulated readers prefer a clicked article "
        f"to another {percent(trust.click_auc.value, 0)} of the time. Guessing gets 50%."
    )
    uncorrected = [row.ranker for row in verdicts if row.basis == "simulated"]
    if trust.passed is None:
        return Confidence("Not checked", "There are too few real clicks to check the simulated readers on.")
    if not trust.passed:
        return Confidence("Failed its check", f"{check} They are not clearly better, so only real clicks decide.")
    if uncorrected:
        whose = "these verdicts" if len(uncorrected) == len(verdicts) else named(uncorrected)
        return Confidence("Simulated readers only", f"{lack} {whose}. {check}")
    return Confidence("Corrected by real clicks" if verdicts else "Checked on real clicks", check, is_sound=True)


def _advice(row: Comparison, log_more: str) -> str:
    test = "an A/B test"
    if row.ab_test:
        impressions, days = counted(row.ab_test.impressions, "impression"), row.ab_test.days
        test += f" of {counted(days, 'day')} ({impressions})" if days else f" of {impressions}"
    match row.verdict:
        case "better":
            return f"Ship it to {test}."
        case "worse" | "undecided" if row.within_max_loss:
            return "It is within the loss that you accept."
        case "worse":
            return "Drop it, unless real clicks say otherwise." if row.basis == "simulated" else "Drop it."
        case "undecided":
            if row.exploration:
                share = percent(row.exploration.share, 0)
                impressions = counted(row.exploration.impressions, "impression")
                log_more = f"Show random slates in {share} of {impressions}."
            elif row.more_impressions:
                log_more = f"Log about {row.more_impressions:,} more real impressions."
            is_worth_testing = row.ab_test and (row.ab_test.days or 0) <= LONGEST_TEST and (row.value or 0) > 0
            return f"{log_more[:-1]}, or run {test}." if is_worth_testing else log_more
    reason = (row.reason or "").rstrip(".")
    return f"{reason[:1].upper()}{reason[1:]}."


def _loss(row: Comparison) -> str:
    answer = {True: "yes", False: "no", None: "too early to say"}[row.within_max_loss]
    return "" if row.max_loss is None else f" At worst {100 * row.max_loss:g}% behind: {answer}."


def _aside(row: Comparison, others: Sequence[Comparison]) -> str:
    parts = [f"{METRIC_NAMES[other.metric]} {signed(other.value)} ({other.verdict})." for other in others]
    if row.unshown_share is not None:
        parts.append(f"{percent(row.unshown_share, 0)} of its picks were not shown, so they are simulated.")
    return " ".join(parts)
