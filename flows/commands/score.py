"""`llmevalrec score`"""

from typing import Any

from flows.commands import Command
from flows.terminal import show_rankers
from llmevalrec_core.settings.rankers import ScoreSettings


def run(settings: ScoreSettings) -> dict[str, Any]:
    from llmevalrec_core.pipeline.score import score

    summary = score(settings)
    if settings.out:
        from llmevalrec_core.report.outputs import write_out

        write_out(settings.out, summary, {})
    return summary.model_dump()


COMMAND = Command("--clicks P --ranker NAME=FILE...", ScoreSettings, run, show_rankers)
