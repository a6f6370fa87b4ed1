"""What the command line shows. Results go to standard output, and all else to standard error."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from llmevalrec_core.evaluation.wording import signed

if TYPE_CHECKING:
    from llmevalrec_core.evaluation.results import Section

# With markup off, users' text stays text.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)

STYLES = {"better": "bold green", "worse": "bold red", "failed": "bold red"}


def show_summary(summary: Section) -> None:
    """The decision comes last, where the eye is when a command ends."""
    from llmevalrec_core.evaluation.results import Summary
    from llmevalrec_core.report.render import notice_of, view_of

    if isinstance(summary, Summary):
        view = view_of(summary)
        for table in [*view.tables.values(), view.decision.table]:
            _show_table(table.header, table.rows)
        for row in view.decision.rows:
            stdout.print(f"{row.name}: {row.next_step} {row.aside}".strip())
        facts = f"Trust: {view.trust.grade}. {view.trust.why}", f"Cost: {view.dollars}. {view.cost}"
        _conclude([*summary.notes, *view.counts, *facts], summary.answer)
    else:
        _conclude([], notice_of(summary))


def show_inputs(summary: dict[str, Any]) -> None:
    for name, facts in summary["inputs"].items():
        shown = {fact: f"{value:,}" if isinstance(value, int | float) else str(value) for fact, value in facts.items()}
        _show_table([f"--{name}", ""], [(fact.replace("_", " "), value) for fact, value in shown.items()])
    _conclude(summary["notes"], summary["answer"])


def show_prompts(summary: dict[str, Any]) -> None:
    def row(version: dict[str, Any]) -> list[str]:
        if not (test := version["test"]):
            return [version["name"]]
        gain = f"{signed(test['figures'][version['loss']]['difference']['value'])} {version['loss'].upper()}"
        return [version["name"], version["parent"], version["created"][:10], gain, test["verdict"]]

    if "text" in summary:
        stdout.print(summary["text"], soft_wrap=True)
    else:
        _show_table(["Prompt", "Parent", "Found", "Held-out gain", "Verdict"], [*map(row, summary["prompts"])])
        _conclude([], f"The promoted prompt is {summary['promoted']}.")


def show_deployments(summary: dict[str, Any]) -> None:
    rows = [(name, own["cron"] or "", ", ".join(own["needs"])) for name, own in summary["deployments"].items()]
    _show_table(["Deployment", "Schedule", "Each run must be given"], rows)
    stdout.print(f"Runs need a worker: prefect worker start --pool {summary['pool']}", style="dim")


def show_runs(summary: dict[str, Any]) -> None:
    runs = Table("Finished (UTC)", "Command", "Cost", "Results", "Answer", box=None, pad_edge=False)
    for row in summary["runs"]:
        finished = row["finished"][:16].replace("T", " ")
        runs.add_row(finished, row["command"], f"${row['cost_usd']:.2f}", row["out"], row["answer"])
    stdout.print(runs if summary["runs"] else "No run has finished in this store.")


def show_pruned(summary: dict[str, Any]) -> None:
    rows = [(name, f"{own['files']:,}", f"{own['bytes'] / 1e6:,.1f}") for name, own in summary["removed"].items()]
    _show_table(["Would go" if summary["dry_run"] else "Removed", "Files", "MB"], rows)


def _show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """With names on the left and figures on the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place else "left", overflow="fold")
    for name, *cells in rows:
        table.add_row(name, *(Text(cell, STYLES.get(cell, "")) for cell in cells))
    if rows:
        stdout.print(table)


def _conclude(notes: Iterable[str], answer: str) -> None:
    for note in notes:
        stdout.print(note, style="dim")
    stdout.print(answer, style="bold")
