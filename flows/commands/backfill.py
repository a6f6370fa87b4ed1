"""`llmevalrec backfill`"""

from typing import Any

from flows.commands import Command, nightly
from flows.terminal import stdout, table
from llmevalrec_core.report.words import signed
from llmevalrec_core.settings.nights import BackfillSettings


def run(settings: BackfillSettings) -> dict[str, Any]:
    from flows.backfill import backfill

    return backfill(settings).model_dump()


def show(summary: dict[str, Any]) -> None:
    if days := summary.get("days"):
        summary = days[max(days)]
        names = [*summary["rankers"]][1:]
        nights = table("Night", "Impressions", "Cost", *names)
        for day, own in days.items():
            differences = {row["ranker"]: row["value"] for row in own["comparisons"]}
            counts = f"{own['impressions']['scored']:,}", f"${own['llm']['cost_usd']:.2f}"
            nights.add_row(day, *counts, *(signed(differences.get(name)) for name in names))
        stdout.print(nights)
    nightly.show(summary)


COMMAND = Command(
    "--from DATE --to DATE --news P [--clicks P] [--impressions P] --ranker R...", BackfillSettings, run, show
)
