"""What a run leaves in `--out`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from llmevalrec_core.data.export import mind_files
from llmevalrec_core.dialogue.dialogues import LISTED, Dialogue
from llmevalrec_core.dialogue.judge import DIMENSIONS
from llmevalrec_core.dialogue.results import ConverseSummary, JudgeSummary
from llmevalrec_core.dialogue.summary import Judged
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.evaluation.arms import ArmLog, all_clicks
from llmevalrec_core.evaluation.results import ABTestSummary, SimulationSummary, Summary
from llmevalrec_core.report.render import page
from llmevalrec_core.store import open_store, whole_path
from llmevalrec_core.store.results import parquet

SUMMARY = "summary.json"
REPORT = "report.html"
OUTPUTS = [SUMMARY, REPORT, "clicks.parquet", "mind"]
EXAMPLES = 3
"""Readers, or dialogues of each system, in a report."""
HEADLINES = 6

type Files = dict[str, bytes]


def check_out(out: str, inputs: Iterable[str | None]) -> None:
    """Refuses an `--out` whose files would replace an input."""
    for path in filter(None, inputs):
        if any(Path(whole_path(path)).is_relative_to(Path(whole_path(out), name)) for name in OUTPUTS):
            raise InputError(f"{path} would be overwritten by the results. Choose another --out.")


def write_out(out: str, summary: Summary, files: Files) -> None:
    """The summary goes last, so that whoever finds it finds the rest."""
    folder = open_store(out)
    for name, data in files.items():
        folder.put(name, data)
    folder.put(SUMMARY, json.dumps(summary.model_dump(), indent=2, allow_nan=False).encode())


def summary_in(folder: str) -> dict[str, Any]:
    """Empty if there is none, or if it was cut short."""
    try:
        return dict(json.loads(open_store(folder).get(SUMMARY) or b""))
    except ValueError:
        return {}


def simulation_files(
    summary: SimulationSummary,
    log: pl.DataFrame,
    articles: pl.DataFrame,
    links: Mapping[str, str] | None = None,
    export_mind: bool = True,
) -> Files:
    """`links` lead from a night's report to the others', by day, and to the `latest`."""
    report = report_file(summary, readers=sample_readers(log, articles), links=links or {})
    return report | _log_files(clicks_table(log), log if export_mind else None, articles, summary.agent)


def abtest_files(summary: ABTestSummary, arms: Mapping[str, ArmLog | RankerError], articles: pl.DataFrame) -> Files:
    baseline = next(iter(arms.values()))
    log = baseline.log if isinstance(baseline, ArmLog) else None
    return report_file(summary) | _log_files(all_clicks(arms), log, articles, summary.agent)


def report_file(summary: Summary, **examples: object) -> Files:
    return {REPORT: page(summary, **examples).encode()}


def judge_files(summary: JudgeSummary, judged: Judged, scores: pl.DataFrame) -> Files:
    worst_first = sorted(judged, key=lambda pair: pair[1].overall)
    worst = {name: [pair for pair in worst_first if pair[0].system == name][:EXAMPLES] for name in summary.systems}
    figures = scores.select("^(id|system|user|overall|calibrated)$").iter_rows(named=True)
    rows = (row | own.model_dump() for row, (_, own) in zip(figures, judged, strict=True))
    return {
        "judgements.jsonl": "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode(),
        **report_file(summary, worst=worst, dimensions=DIMENSIONS, listed=LISTED),
    }


def converse_files(summary: ConverseSummary, dialogues: Sequence[Dialogue]) -> Files:
    examples = {name: [own for own in dialogues if own.system == name][:EXAMPLES] for name in summary.systems}
    return {
        "dialogues.jsonl": "".join(f"{own.model_dump_json(exclude_defaults=True)}\n" for own in dialogues).encode(),
        **report_file(summary, examples=examples, listed=LISTED),
    }


def clicks_table(log: pl.DataFrame) -> pl.DataFrame:
    """A row for each simulated candidate."""
    lists = {"article_id": "candidates", "probability": "probability", "clicked": "clicked"}
    return log.select("impression_id", "user_id", **lists, time="time", scored="scored").explode(*lists)


def _log_files(clicks: pl.DataFrame, log: pl.DataFrame | None, articles: pl.DataFrame, agent: str) -> Files:
    files = {"clicks.parquet": parquet(clicks.with_columns(agent=pl.lit(agent)))}
    if log is not None:
        files |= {f"mind/{name}": data for name, data in mind_files(articles, log).items()}
        files["mind/README.txt"] = f"These clicks are simulated, by LLMEvalRec's {agent} agent.\n".encode()
    return files


def sample_readers(log: pl.DataFrame, articles: pl.DataFrame) -> list[dict[str, object]]:
    """The first few readers with a history and a click."""
    telling = pl.col("clicked").list.any() & (pl.col("history_length") > 0)
    chosen = (
        log.filter("scored").sort(~telling, maintain_order=True).unique("user_id", keep="first", maintain_order=True)
    )
    titles = dict(articles.select("article_id", pl.col("title").replace("", "(unknown article)")).iter_rows())
    readers = []
    for row in chosen.head(EXAMPLES).iter_rows(named=True):
        slate = sorted(zip(row["probability"], row["clicked"], row["candidates"], strict=True), reverse=True)
        shown = [
            (titles[article], probability, clicked)
            for place, (probability, clicked, article) in enumerate(slate)
            if place < HEADLINES or clicked
        ]
        readers.append(row | {"history": [titles[article] for article in row["history"][-HEADLINES:]], "slate": shown})
    return readers
