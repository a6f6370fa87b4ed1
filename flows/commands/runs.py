"""`llmevalrec runs`"""

from typing import Any

from rich.table import Table

from flows.commands import Command
from flows.terminal import stdout
from llmevalrec_core.settings.housekeeping import RunsSettings


def run(settings: RunsSettings) -> dict[str, Any]:
    from llmevalrec_core.store.housekeeping import past_runs

    return {"runs": [_row(manifest) for manifest in past_runs(settings.store, settings.last)]}


def _row(manifest: dict[str, Any]) -> dict[str, Any]:
    summary = manifest["summary"]
    parts = list(summary["days"].values()) if manifest["command"] == "backfill" else [summary]
    return {
        "finished": manifest["finished"],
        "command": manifest["command"],
        "cost_usd": sum(part.get("llm", {}).get("cost_usd", 0) for part in parts),
        "out": manifest["settings"]["out"],
        "answer": parts[-1].get("answer", ""),
    }


def show(summary: dict[str, Any]) -> None:
    runs = Table("Finished (UTC)", "Command", "Cost", "Results", "Answer", box=None, pad_edge=False)
    for row in summary["runs"]:
        finished = row["finished"][:16].replace("T", " ")
        runs.add_row(finished, row["command"], f"${row['cost_usd']:.2f}", row["out"], row["answer"])
    stdout.print(runs if summary["runs"] else "No run has finished in this store.")


COMMAND = Command("", RunsSettings, run, show)
