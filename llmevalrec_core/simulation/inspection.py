"""What a run would read from its inputs, and the checks that are made before anything is spent."""

from typing import Any

import polars as pl

from llmevalrec_core.arrays import flat
from llmevalrec_core.data.files import find_files
from llmevalrec_core.data.rows import noting
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.errors import InputError
from llmevalrec_core.rankers.scoring import check_ranker, check_server, check_source, is_file
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.rankers import RankerSettings
from llmevalrec_core.settings.simulate import ABTestSettings, ComparisonSettings, SimulateSettings
from llmevalrec_core.simulation.dataset import Dataset, dataset_of, pooled, read_inputs
from llmevalrec_core.users.synthetic import read_personas

RANDOM_SLATES = (
    "With neither --impressions nor pools, readers see random slates, which your file does not know. Give the slates "
    "that it scores as --impressions, or measure it on the real clicks alone with `score`."
)


def prediction_files(settings: RankerSettings) -> list[str]:
    """The paths of the rankers that are files, for `read_dataset`."""
    files = [spec for spec in settings.rankers if is_file(spec)]
    for spec in files:
        check_source(spec)
    return [spec.source for spec in files]


def check_plan(dataset: Dataset, settings: SimulateSettings | ABTestSettings) -> None:
    if settings.persona_file:
        read_personas(settings.persona_file, settings)
    if isinstance(settings, ABTestSettings):
        for spec in settings.rankers:
            check_server(spec)
    elif settings.server:
        for spec in dict.fromkeys([settings.server, *settings.rankers]):
            check_server(spec)
    else:
        check_scoring(dataset, settings)


def check_scoring(dataset: Dataset, settings: ComparisonSettings) -> None:
    for spec in settings.rankers:
        try:
            check_ranker(spec, Layout.within(settings), dataset.slates.filter("scored"), dataset.real)
        except InputError as error:
            if dataset.is_logged or not is_file(spec) or not any(find_files(spec.source)):
                raise
            raise InputError(f"{error} {RANDOM_SLATES}") from error


def inspect_inputs(settings: SimulateSettings) -> dict[str, Any]:
    with noting() as changes:
        articles, real, logged = read_inputs(settings)
        real, logged, notes = pooled(real, logged, prediction_files(settings), settings)
        dataset = dataset_of(articles, real, logged, settings, settings.seed, settings.scenario, notes)
        check_plan(dataset, settings)
    logs = {"clicks": real, "impressions": logged}
    inputs = {name: _log_facts(log, articles) for name, log in logs.items() if log is not None and log.height}
    return {
        "inputs": {"news": _news_facts(articles), **inputs},
        "notes": [*changes, *dataset.notes],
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
        with_pools=pl.col("pool").count(),
        unshown_items=(pl.col("pool").list.len() - pl.col("candidates").list.len()).sum(),
        with_propensities=pl.col("propensities").count(),
        with_labels=pl.col("clicked").count(),
        with_a_click=pl.col("clicked").list.any().sum(),
        click_rate=pl.col("clicked").explode().mean().round(4),
        unknown_articles=(~shown.unique().is_in(articles["article_id"].implode())).sum(),
    )
    return {name: value for name, value in facts.row(0, named=True).items() if value is not None}
