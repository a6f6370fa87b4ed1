"""A prompt search in words, the same on the terminal, in the report and in the Prefect UI."""

from typing import Any

from llmevalrec_core.report.words import signed, three_places

FIGURE_NAMES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1", "auc": "AUC"}
HELD_OUT_COLUMNS = ["Held-out users", "Before", "After", "Difference", "95% interval"]


def held_out_rows(test: dict[str, Any]) -> list[list[str]]:
    return [
        [
            FIGURE_NAMES[name],
            *(three_places(own[side]["value"]) for side in ("before", "after")),
            signed(own["difference"]["value"]),
            _bounds(own["difference"]),
        ]
        for name, own in test["figures"].items()
    ]


def _bounds(figure: dict[str, Any]) -> str:
    return f"{signed(figure['low'])} to {signed(figure['high'])}"
