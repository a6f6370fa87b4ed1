"""What a run leaves in `--out`."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from llmevalrec_core.data.export import mind_files
from llmevalrec_core.errors import InputError
from llmevalrec_core.store import is_remote, open_store
from llmevalrec_core.store.results import parquet

OUTPUTS = ["summary.json", "report.html", "clicks.parquet", "mind"]


def check_out(out: str, inputs: Iterable[str | None]) -> None:
    """Refuses an `--out` whose files would replace an input."""
    for path in filter(None, inputs):
        if any(_whole(path).is_relative_to(_whole(out) / name) for name in OUTPUTS):
            raise InputError(f"{path} would be overwritten by the results. Choose another --out.")


def write_out(out: str, summary: dict[str, Any], files: Mapping[str, bytes]) -> None:
    """The summary goes last, so that whoever finds it finds the rest."""
    folder = open_store(out)
    for name, data in files.items():
        folder.put(name, data)
    folder.put("summary.json", json.dumps(summary, indent=2, allow_nan=False).encode())


def log_files(log: pl.DataFrame, articles: pl.DataFrame, agent: str) -> dict[str, bytes]:
    """The simulated log, as a table of candidates and in MIND's format."""
    lists = {"article_id": "candidates", "probability": "probability", "clicked": "clicked"}
    shown = log.select("impression_id", "user_id", **lists, time="time", scored="scored").explode(*lists)
    return {"clicks.parquet": parquet(shown.with_columns(agent=pl.lit(agent))), **mind_export(log, articles, agent)}


def mind_export(log: pl.DataFrame, articles: pl.DataFrame, agent: str) -> dict[str, bytes]:
    return {
        **{f"mind/{name}": data for name, data in mind_files(articles, log).items()},
        "mind/README.txt": f"These clicks are simulated, by LLMEvalRec's {agent} agent.\n".encode(),
    }


def _whole(path: str) -> Path:
    return Path(path) if is_remote(path) else Path(path).expanduser().resolve()
