"""The views of `judge` and `converse`."""

from llmevalrec_core.dialogue.results import ConverseSummary, Correlations, JudgeSummary, label
from llmevalrec_core.evaluation.wording import counted, three_places
from llmevalrec_core.report.view import Confidence, Decision, Row, Table, View, cells, scored

NEXT_STEPS = {"better": "Try it with real users.", "worse": "Drop it.", "undecided": "Score more dialogues."}


def judge_view(summary: JudgeSummary) -> View:
    trust = Confidence("Not checked", "A model gave the scores, and no person's rating checks them.")
    if (overall := summary.agreement.get("overall")) and (found := overall["judge"].all).pearson is not None:
        why = f"On {counted(found.n, 'dialogue')}, the scores correlate with people's ratings at {found.pearson:.2f}."
        trust = Confidence(
            "Checked on people's ratings", f"{why} 0 is no agreement, and 1 is full.", (found.pearson_low or 0) > 0
        )
    agreement = [
        [f"{label(rating)}: {label(measure).lower()}", *coefficients(scopes.all)]
        for rating, measures in summary.agreement.items()
        for measure, scopes in measures.items()
    ]
    header = ["Agreement with people", "n", "Pearson", "Spearman", "Kendall's tau-b"]
    return View(
        "Judged dialogues",
        "judge.html",
        summary,
        _decision(summary, "Gain in score", "A model scores each dialogue from 0 to 100."),
        trust,
        [scored("Dialogues", summary.dialogues.scored, summary.dialogues.skipped)],
        {"systems": _systems(summary), "agreement": Table(header, agreement)},
    )


def converse_view(summary: ConverseSummary) -> View:
    name, openings, dialogues = label(summary.metric), summary.openings, summary.dialogues
    return View(
        "Simulated dialogues",
        "dialogues.html",
        summary,
        _decision(summary, f"Gain in {name}", f"{name} is the share of the wanted items that a system lists."),
        Confidence("Simulated seeker only", "No real user took part in these dialogues."),
        [
            scored("Openings", openings.used, openings.skipped, "used"),
            scored("Dialogues", dialogues.scored, dialogues.skipped),
        ],
        {"systems": _systems(summary)},
    )


def coefficients(found: Correlations) -> list[str]:
    return [f"{found.n:,}", *map(three_places, (found.pearson, found.spearman, found.kendall))]


def _decision(summary: JudgeSummary | ConverseSummary, title: str, meaning: str) -> Decision:
    rows = [Row(row.system, row.verdict, row, NEXT_STEPS[row.verdict]) for row in summary.comparisons]
    level = f" Zero is level with {summary.comparisons[0].baseline}." if rows else ""
    return Decision(rows, summary.errors, lambda value: summary.number(value, "+"), title, meaning + level)


def _systems(summary: JudgeSummary | ConverseSummary) -> Table:
    metric, systems = summary.metric, summary.ranked
    others = [name for name in next(iter(systems.values())) if name != metric and name.startswith(("recall", "pers"))]
    rows = [
        [
            system,
            f"{own[metric].dialogues:,}",
            *cells(own[metric], summary.number),
            *(three_places(own[name].value) for name in others),
        ]
        for system, own in systems.items()
    ]
    return Table(["System", "Dialogues", label(metric), "95% interval", *map(label, others)], rows)
