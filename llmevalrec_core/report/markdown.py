"""A summary as Markdown, for the Prefect UI."""

from llmevalrec_core.dialogue.results import DialogueSummary
from llmevalrec_core.evaluation.results import ABTestSummary, Summary
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.nights.results import BackfillSummary, NightSummary
from llmevalrec_core.report import dialogue_words, lift_words, nights, prompt_search, simulation


def markdown(summary: Summary, report: str | None = None) -> str:
    dump, out = summary.model_dump(), (report or "").removesuffix("/report.html")
    match summary:
        case BackfillSummary():
            return nights.backfill_markdown(dump["days"], out)
        case NightSummary():
            return nights.night_markdown(dump, out)
        case ABTestSummary():
            return lift_words.lift_markdown(dump)
        case SearchSummary():
            return prompt_search.search_markdown(dump)
        case DialogueSummary():
            return dialogue_words.markdown(dump)
    return simulation.verdict_markdown(dump)
