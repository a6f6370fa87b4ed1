"""The files that `judge` and `converse` leave in `--out`."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from llmevalrec_core.dialogue.dialogues import LISTED, Dialogue
from llmevalrec_core.dialogue.judge import DIMENSIONS
from llmevalrec_core.dialogue.summary import Judged
from llmevalrec_core.report import charts, dialogue_words
from llmevalrec_core.report.page import render

SHOWN = 3
"""Dialogues of each system in a report."""


def judge_files(summary: dict[str, Any], judged: Judged, scores: pl.DataFrame) -> dict[str, bytes]:
    worst_first = sorted(judged, key=lambda pair: pair[1].overall)
    worst = {name: [pair for pair in worst_first if pair[0].system == name][:SHOWN] for name in summary["systems"]}
    figures = scores.select("^(id|system|user|overall|calibrated)$").iter_rows(named=True)
    lines = (
        json.dumps(row | own.model_dump(), ensure_ascii=False) for row, (_, own) in zip(figures, judged, strict=True)
    )
    return {
        "judgements.jsonl": "".join(f"{line}\n" for line in lines).encode(),
        "report.html": _page("judge.html", summary, worst=worst, dimensions=DIMENSIONS),
    }


def converse_files(summary: dict[str, Any], dialogues: Sequence[Dialogue]) -> dict[str, bytes]:
    examples = {name: [own for own in dialogues if own.system == name][:SHOWN] for name in summary["systems"]}
    return {
        "dialogues.jsonl": "".join(f"{own.model_dump_json(exclude_defaults=True)}\n" for own in dialogues).encode(),
        "report.html": _page("converse.html", summary, examples=examples),
    }


def _page(template: str, summary: dict[str, Any], **values: object) -> bytes:
    metric = summary["metric"]
    means = {name: own[metric] for name, own in dialogue_words.ranked(summary).items() if own[metric]["dialogues"]}
    chart = charts.intervals(means, dialogue_words.label(metric), zero=False) if means else ""
    return render(template, summary=summary, chart=chart, words=dialogue_words, listed=LISTED, **values).encode()
