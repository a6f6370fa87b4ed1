"""What a run leaves in `--out`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from llmevalrec_core.data.export import mind_files
from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.results import ConverseSummary, JudgeSummary
from llmevalrec_core.dialogue.summary import Judged
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.evaluation.arms import ArmLog, all_clicks
from llmevalrec_core.evaluation.results import ABTestSummary, SimulationSummary, Summary
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.nights.results import NightSummary
from llmevalrec_core.report import dialogues
from llmevalrec_core.report.abtest import abtest_page
from llmevalrec_core.report.nights import night_page
from llmevalrec_core.report.prompt_search import search_page
from llmevalrec_core.report.simulation import simulation_page
from llmevalrec_core.store import is_remote, open_store
from llmevalrec_core.store.results import parquet

OUTPUTS = ["summary.json", "report.html", "clicks.parquet", "mind"]

type Files = dict[str, bytes]


def check_out(out: str, inputs: Iterable[str | None]) -> None:
    """Refuses an `--out` whose files would replace an input."""
    for path in filter(None, inputs):
        if any(_whole(path).is_relative_to(_whole(out) / name) for name in OUTPUTS):
            raise InputError(f"{path} would be overwritten by the results. Choose another --out.")


def write_out(out: str, summary: Summary, files: Files) -> None:
    """The summary goes last, so that whoever finds it finds the rest."""
    folder = open_store(out)
    for name, data in files.items():
        folder.put(name, data)
    folder.put("summary.json", json.dumps(summary.model_dump(), indent=2, allow_nan=False).encode())


def simulation_files(summary: SimulationSummary, log: pl.DataFrame, articles: pl.DataFrame) -> Files:
    html = (night_page if isinstance(summary, NightSummary) else simulation_page)(summary.model_dump(), log, articles)
    return {"report.html": html.encode(), **_log_files(clicks_table(log), log, articles, summary.agent)}


def abtest_files(summary: ABTestSummary, arms: Mapping[str, ArmLog | RankerError], articles: pl.DataFrame) -> Files:
    baseline = next(iter(arms.values()))
    log = baseline.log if isinstance(baseline, ArmLog) else None
    return {
        "report.html": abtest_page(summary.model_dump()).encode(),
        **_log_files(all_clicks(arms), log, articles, summary.agent),
    }


def search_files(summary: SearchSummary) -> Files:
    return {"report.html": search_page(summary.model_dump()).encode()}


def judge_files(summary: JudgeSummary, judged: Judged, scores: pl.DataFrame) -> Files:
    return dialogues.judge_files(summary.model_dump(), judged, scores)


def converse_files(summary: ConverseSummary, held: Sequence[Dialogue]) -> Files:
    return dialogues.converse_files(summary.model_dump(), held)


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


def _whole(path: str) -> Path:
    return Path(path) if is_remote(path) else Path(path).expanduser().resolve()
