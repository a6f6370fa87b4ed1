"""`llmevalrec validate`"""

from typing import Any

from rich.table import Table

from flows.commands import Command
from flows.terminal import show_closing, stdout, table
from llmevalrec_core.report.validation_words import PAPER_METRICS, mean_spearman, pairs_right, validation_record
from llmevalrec_core.report.words import METRIC_NAMES, three_places
from llmevalrec_core.settings.simulate import ValidateSettings


def run(settings: ValidateSettings) -> dict[str, Any]:
    from flows.validate import validate
    from llmevalrec_core.pipeline.inputs import checked_hidden_dataset
    from llmevalrec_core.pipeline.runner import Runner

    checked_hidden_dataset(Runner(settings), settings)  # Bad input need not wait for a Prefect server.
    return validate(settings).model_dump()


def show(summary: dict[str, Any]) -> None:
    rankers = {name: own for name, own in summary["rankers"].items() if "error" not in own}
    metric, found = summary["metric"], summary["validation"]
    stdout.print(_beside_real(rankers), _estimates(rankers, metric))
    stdout.print(_orders(found["agreement"]), _agreement(found["agreement"], metric), _clicks(found["clicks"]))
    stdout.print(validation_record(summary))
    show_closing(summary)


def _beside_real(rankers: dict[str, Any]) -> Table:
    """The paper's Table 1."""
    shown = table("Simulated/real", *PAPER_METRICS.values())
    for name, own in rankers.items():
        pairs = ([own[metric]["simulated"], own[metric]["actual"]] for metric in PAPER_METRICS)
        shown.add_row(name, *("/".join(map(three_places, pair)) for pair in pairs))
    return shown


def _estimates(rankers: dict[str, Any], metric: str) -> Table:
    shown = table(METRIC_NAMES[metric], "Best estimate", "95% interval", "Real")
    for name, own in rankers.items():
        value, low, high, real = (three_places(own[metric][end]) for end in ("value", "low", "high", "actual"))
        shown.add_row(name, value, f"{low} to {high}", real)
    return shown


def _orders(agreement: dict[str, Any]) -> Table:
    """The paper's Figure 3."""
    shown = table("Spearman with the real order", *PAPER_METRICS.values(), "Mean")
    for title, own in agreement.items():
        correlations = [*(own[metric]["spearman"] for metric in PAPER_METRICS), mean_spearman(own)]
        shown.add_row(title, *map(three_places, correlations))
    return shown


def _agreement(agreement: dict[str, Any], metric: str) -> Table:
    shown = table(f"Agreement on {METRIC_NAMES[metric]}", "Rankers", "Kendall", "Error", "Separated pairs right")
    for title, by_metric in agreement.items():
        own = by_metric[metric]
        shown.add_row(title, str(own["rankers"]), *map(three_places, (own["kendall"], own["error"])), pairs_right(own))
    return shown


def _clicks(clicks: dict[str, Any]) -> Table:
    shown = table("Clicks", "AUC", "Accuracy", "Precision", "Recall", "F1")
    for title, own in clicks.items():
        shown.add_row(title, *(three_places(own[name]) for name in ("auc", "accuracy", "precision", "recall", "f1")))
    return shown


COMMAND = Command("--news P --clicks P --split DATE [--labels N]", ValidateSettings, run, show)
