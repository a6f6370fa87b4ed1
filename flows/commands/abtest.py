"""`llmevalrec abtest`"""

from typing import Any

from rich.text import Text

from flows.commands import Command
from flows.terminal import VERDICT_STYLES, show_closing, stdout, table
from llmevalrec_core.report.lift_words import lift, lift_range, rate
from llmevalrec_core.settings.simulate import ABTestSettings


def run(settings: ABTestSettings) -> dict[str, Any]:
    from flows.abtest import abtest
    from llmevalrec_core.pipeline.inputs import checked_dataset
    from llmevalrec_core.pipeline.runner import Runner

    checked_dataset(Runner(settings), settings)  # Bad input need not wait for a Prefect server.
    return abtest(settings).model_dump()


def show(summary: dict[str, Any]) -> None:
    if comparisons := summary["comparisons"]:
        lifts = table(f"Against {comparisons[0]['baseline']}", "Lift in CTR", "95% interval", "Basis", "Verdict")
        for row in comparisons:
            verdict = Text(row["verdict"], VERDICT_STYLES.get(row["verdict"], ""))
            lifts.add_row(row["ranker"], lift(row["value"]), lift_range(row), row["basis"], verdict)
        stdout.print(lifts)
    arms = table("Arm", "CTR", "First day", "Last day", "Coverage", "Diversity")
    for name, own in summary["rankers"].items():
        if "error" not in own:
            rates = map(rate, (own["ctr"]["value"], own["daily_ctr"][0], own["daily_ctr"][-1]))
            arms.add_row(name, *rates, f"{own['coverage']:.0%}", f"{own['diversity']:.3f}")
    stdout.print(arms)
    show_closing(summary)


COMMAND = Command("--news P [--clicks P] --ranker R...", ABTestSettings, run, show)
