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


def search_answer(summary: dict[str, Any]) -> str:
    test, (start, winner, promoted) = summary["test"], summary["prompt"].values()
    kept = f"The promoted prompt is still {promoted}."
    if test is None:
        return f"No proposal beat {start} in the search. {kept}"
    if test["verdict"] == "withheld":
        return f"The search's winner, {winner}, got too few usable replies to be tested. {kept}"
    difference = test["figures"][summary["loss"]]["difference"]
    gain = f"{signed(difference['value'])} {FIGURE_NAMES[summary['loss']]} ({_bounds(difference)})"
    if test["verdict"] != "better":
        return f"The search's winner, {winner}, did not beat {start} on users that it never saw: {gain}. {kept}"
    fate = "It is promoted." if promoted == winner else f"{kept} `llmevalrec prompts --use {winner}` changes that."
    return f"{winner} beats {start} on users that the search never saw: {gain}. {fate}"


def proposals_note(proposals: dict[str, Any]) -> str:
    rejected = "".join(f", {count} rejected ({flaw})" for flaw, count in proposals["rejected"].items())
    return f"Proposals: {proposals['accepted']} accepted{rejected}."


def _bounds(figure: dict[str, Any]) -> str:
    return f"{signed(figure['low'])} to {signed(figure['high'])}"
