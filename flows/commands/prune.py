"""`llmevalrec prune`"""

from typing import Any

from flows.commands import Command
from flows.terminal import stdout, table
from llmevalrec_core.settings.housekeeping import PruneSettings


def run(settings: PruneSettings) -> dict[str, Any]:
    from llmevalrec_core.store.housekeeping import prune

    return {"dry_run": settings.dry_run, "removed": prune(settings)}


def show(summary: dict[str, Any]) -> None:
    removed = table("Would go" if summary["dry_run"] else "Removed", "Files", "MB")
    for folder, counts in summary["removed"].items():
        removed.add_row(folder, f"{counts['files']:,}", f"{counts['bytes'] / 1e6:,.1f}")
    stdout.print(removed)


COMMAND = Command("--older-than DAYS", PruneSettings, run, show)
