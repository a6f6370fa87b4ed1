"""What the command line shows. Results go to standard output, and all else to standard error."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from llmevalrec_core.report.words import METRIC_NAMES, remark, signed, three_places

# With markup off, users' text stays text.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)

VERDICT_STYLES = {"better": "bold green", "worse": "bold red"}


def table(first: str, *others: str) -> Table:
    """A table with names on the left and figures on the right."""
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    shown.add_column(first, overflow="fold")
    for name in others:
        shown.add_column(name, justify="right", overflow="fold")
    return shown


def show_rankers(summary: dict[str, Any]) -> None:
    """The ranking, best first, and then the verdicts."""
    metric = summary["metric"]
    others = [name for name in ("auc", "mrr", "ndcg@5", "ndcg@10") if name != metric]
    ranking = table("Ranker", METRIC_NAMES[metric], "95% interval", *(METRIC_NAMES[name] for name in others))
    measured = {name: own for name, own in summary["rankers"].items() if "error" not in own}
    for name, own in sorted(measured.items(), key=lambda item: -(item[1][metric]["value"] or 0)):
        value, low, high = (three_places(own[metric][end]) for end in ("value", "low", "high"))
        ranking.add_row(name, value, f"{low} to {high}", *(three_places(own[other]["value"]) for other in others))
    stdout.print(ranking)
    show_comparisons(summary["comparisons"])
    show_closing(summary)


def show_comparisons(comparisons: list[dict[str, Any]]) -> None:
    if not comparisons:
        return
    verdicts = table(f"Against {comparisons[0]['baseline']}", "Difference", "95% interval", "Basis", "Verdict")
    for row in comparisons:
        verdict = Text(row["verdict"], VERDICT_STYLES.get(row["verdict"], ""))
        bounds = f"{signed(row['low'])} to {signed(row['high'])}"
        verdicts.add_row(row["ranker"], signed(row["value"]), bounds, row["basis"], verdict)
    stdout.print(verdicts)
    for row in filter(remark, comparisons):
        stdout.print(f"{row['ranker']}: {remark(row)}", style="dim")


def show_plan(summary: dict[str, Any]) -> None:
    plan = "{calls:,} calls ({cached:,} more are cached), about {input_tokens:,} tokens in and {output_tokens:,} out"
    stdout.print(f"Planned: {plan.format(**summary['llm'])}, ${summary['llm']['cost_usd']:.2f}. Nothing was spent.")


def show_closing(summary: dict[str, Any]) -> None:
    """Notes, counts and cost, as far as the summary has them, and last of all the answer."""
    lines = list(summary.get("notes", []))
    if impressions := summary.get("impressions"):
        skipped = "".join(f", {count:,} skipped ({reason})" for reason, count in impressions["skipped"].items())
        agent = f", simulated by the {summary['agent']} agent" if "agent" in summary else ""
        lines.append(f"{impressions['scored']:,} impressions scored{agent}{skipped}.")
    if (llm := summary.get("llm")) and llm["calls"] + llm["cached"]:
        lines.append("Claude: {calls:,} calls, {cached:,} cached, {failed:,} failed, ${cost_usd:.2f}.".format(**llm))
    for line in lines:
        stdout.print(line, style="dim")
    if "answer" in summary:
        stdout.print(summary["answer"], style="bold")
