"""`llmevalrec validate`"""

from typing import Any

from flows.commands import Command
from flows.terminal import show_closing, stdout, table
from llmevalrec_core.report.words import METRIC_NAMES, three_places, validation_record
from llmevalrec_core.settings.validate import ValidateSettings

SHOWN = ["auc", "mrr", "ndcg@5", "ndcg@10"]


def run(settings: ValidateSettings) -> dict[str, Any]:
    from flows.validate import validate
    from tasks.validation import checked_hidden_study

    checked_hidden_study(settings)  # Bad input need not wait for a Prefect server.
    return validate(settings)


def show(summary: dict[str, Any]) -> None:
    metric = summary["metric"]
    rankers = table("Estimate / actual", *(METRIC_NAMES[name] for name in SHOWN))
    for name, own in summary["rankers"].items():
        if "error" not in own:
            rankers.add_row(name, *("/".join(three_places(own[m][end]) for end in ("value", "actual")) for m in SHOWN))
    agreement = table(f"Agreement on {METRIC_NAMES[metric]}", "Spearman", "Kendall", "Error", "Pairs right")
    for title, own in summary["validation"]["agreement"].items():
        agreement.add_row(
            title, *(three_places(own[metric][n]) for n in ("spearman", "kendall", "error", "pairs_right"))
        )
    clicks = table("Clicks", "AUC", "Accuracy", "Precision", "Recall", "F1")
    for title, own in summary["validation"]["clicks"].items():
        clicks.add_row(title, *(three_places(own[n]) for n in ("auc", "accuracy", "precision", "recall", "f1")))
    stdout.print(rankers, agreement, clicks, validation_record(summary))
    show_closing(summary)


COMMAND = Command(
    "Hide the later labels of a log, simulate them, and compare.",
    "--news P --clicks P --split DATE [--labels N]",
    ValidateSettings,
    run,
    show,
)
