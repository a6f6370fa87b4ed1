"""What a run would read from its inputs."""

from typing import Any

import polars as pl

from llmevalrec_core.arrays import flat
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.settings.simulate import SimulateSettings
from llmevalrec_core.simulation.checks import check_plan
from llmevalrec_core.simulation.study import read_inputs, study_of


def inspect_inputs(settings: SimulateSettings) -> dict[str, Any]:
    articles, real, logged = read_inputs(settings)
    study = study_of(articles, real, logged, settings, settings.seed, settings.scenario)
    check_plan(study, settings)
    logs = {"clicks": real, "impressions": logged}
    inputs = {name: _log_facts(log, articles) for name, log in logs.items() if log is not None and log.height}
    return {
        "inputs": {"news": _news_facts(articles), **inputs},
        "notes": study.notes,
        "answer": "The inputs can be used.",
    }


def _news_facts(articles: pl.DataFrame) -> dict[str, Any]:
    facts = articles.select(
        articles=pl.len(),
        without_title=(pl.col("title") == "").sum(),
        categories=pl.col("category").replace("", None).drop_nulls().n_unique(),
        with_publishing_time=pl.col("published").count(),
    )
    return facts.row(0, named=True)


def _log_facts(log: pl.DataFrame, articles: pl.DataFrame) -> dict[str, Any]:
    shown = flat(log["candidates"])
    facts = log.select(
        impressions=pl.len(),
        shown_items=len(shown),
        users=pl.col("user_id").n_unique(),
        days=DAY.n_unique(),
        first=pl.col("time").min().dt.to_string("%F %T"),
        last=pl.col("time").max().dt.to_string("%F %T"),
        with_history=(pl.col("history_length") > 0).sum(),
        with_positions=pl.col("positions").count(),
        with_labels=pl.col("clicked").count(),
        with_a_click=pl.col("clicked").list.any().sum(),
        click_rate=pl.col("clicked").explode().mean().round(4),
        unknown_articles=(~shown.unique().is_in(articles["article_id"].implode())).sum(),
    )
    return {name: value for name, value in facts.row(0, named=True).items() if value is not None}
