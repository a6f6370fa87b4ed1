"""A summary as a self-contained page, and as Markdown for the Prefect UI. Users' text stays text in both."""

import re
from functools import cache
from urllib.parse import quote

import jinja2

from llmevalrec_core.dialogue.results import ConverseSummary, JudgeSummary, label
from llmevalrec_core.evaluation import wording
from llmevalrec_core.evaluation.results import (
    ABTestSummary,
    CostPlan,
    ScoreSummary,
    Section,
    SimulationSummary,
    Summary,
)
from llmevalrec_core.evaluation.validation import ValidationSummary
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.nights.results import NightSummary
from llmevalrec_core.report.dialogues import coefficients, converse_view, judge_view
from llmevalrec_core.report.nights import night_view
from llmevalrec_core.report.prompt_search import diff, search_view
from llmevalrec_core.report.rankers import abtest_view, score_view, simulation_view
from llmevalrec_core.report.validation import validation_view
from llmevalrec_core.report.view import Table, View, interval


def view_of(summary: Summary) -> View:
    match summary:
        case NightSummary():
            return night_view(summary)
        case ValidationSummary():
            return validation_view(summary)
        case SimulationSummary():
            return simulation_view(summary)
        case ScoreSummary():
            return score_view(summary)
        case ABTestSummary():
            return abtest_view(summary)
        case SearchSummary():
            return search_view(summary)
        case JudgeSummary():
            return judge_view(summary)
        case ConverseSummary():
            return converse_view(summary)
    raise TypeError(f"There is no view of a {type(summary).__name__}.")


def page(summary: Summary, **examples: object) -> str:
    """`examples` are what the summary does not hold, such as a few readers or dialogues."""
    view = view_of(summary)
    return _environment().get_template(view.template).render(examples, view=view, summary=summary)


def markdown(summary: Summary, report: str | None = None) -> str:
    """`report` is the page's address. One that a browser can open becomes a link."""
    view = view_of(summary)
    decision, table = view.decision, view.decision.table
    parts = [f"**{escaped(summary.answer)}**"]
    if report and report.startswith(("http://", "https://")):
        parts.append(f"[Open the full report]({quote(report, safe=':/?&=%#@+,;~')})")
    elif report:
        parts.append(f"Report: {escaped(report)}")
    if decision.rows:
        steps = [[*cells, f"{row.next_step} {row.aside}"] for cells, row in zip(table.rows, decision.rows, strict=True)]
        parts += [_table(Table([*table.header, decision.heading], steps), "---"), escaped(decision.meaning)]
    parts += [
        f"**Trust: {escaped(view.trust.grade)}.** {escaped(view.trust.why)}",
        f"**Cost: {view.dollars}.** {view.cost}",
        "\n".join(f"- {escaped(note)}" for note in [*summary.notes, *view.counts]),
    ]
    return "\n\n".join([*parts, *(_table(own, "--:") for own in view.tables.values() if own.rows)])


def notice_of(summary: Section) -> str:
    """All that there is to say of a dry run, or of a night that is skipped."""
    if not isinstance(summary, CostPlan):
        return str(summary.model_dump()["answer"])
    llm = summary.llm
    return (
        f"Planned: {wording.counted(llm.calls, 'call')} ({llm.cached:,} more are cached), about {llm.input_tokens:,} "
        f"tokens in and {llm.output_tokens:,} out, ${llm.cost_usd:.2f}. Nothing was spent."
    )


def _table(table: Table, alignment: str) -> str:
    header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in [table.header, *table.rows])
    return "\n".join([header, "|---|" + f"{alignment}|" * (len(table.header) - 1), *rows])


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&!~:@]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("llmevalrec_core.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = {
        "figure": wording.three_places,
        "signed": wording.signed,
        "percent": wording.percent,
        "lift": wording.lift,
    }
    environment.filters.update(formats, thousands="{:,}".format, counted=wording.counted, label=label)
    environment.globals.update(
        formats, interval=interval, diff=diff, coefficients=coefficients, metric_names=wording.METRIC_NAMES
    )
    return environment
