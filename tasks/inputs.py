"""Reading and annotating a run's inputs."""

from threading import Event

import polars as pl

from llmevalrec_core.report.outputs import check_out
from llmevalrec_core.settings.inputs import InputSettings
from llmevalrec_core.settings.scenario import Scenario
from llmevalrec_core.settings.simulate import ABTestSettings, ComparisonSettings, SimulateSettings
from llmevalrec_core.simulation.dataset import inputs_fingerprint, read_dataset
from llmevalrec_core.simulation.inspection import check_plan, check_scoring
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import Ref, Result, recall, stored
from llmevalrec_core.text.annotate import annotate
from tasks.loading import Scene, load_dataset
from tasks.step import action


def checked_dataset(settings: SimulateSettings | ABTestSettings) -> Ref:
    """Raises for any bad input. It is no task, so that the command line can call it before a server starts."""
    inputs = settings.inputs
    paths = inputs.news, inputs.clicks, inputs.impressions
    check_out(settings.out, [*paths, settings.persona_file])
    # The seed draws random slates, and nothing else here.
    seed = 0 if inputs.impressions else settings.seed
    dataset = store_dataset(settings.store, inputs, seed, settings.scenario, inputs_fingerprint(*paths))
    check_plan(load_dataset(dataset), settings)
    return dataset


def check_rankers(ref: Ref, settings: ComparisonSettings) -> None:
    check_scoring(load_dataset(ref), settings)


@stored
def store_dataset(store: str, settings: InputSettings, seed: int, scenario: Scenario, content: str) -> Result:
    dataset = read_dataset(settings, seed, scenario)
    return Result(dataset.tables(), dataset.facts())


@action("Embed articles")
def set_scene(store: str, dataset: Ref, embedder: str, *, stop: Event | None = None) -> Scene:
    return Scene(dataset, embed_articles(store, dataset, embedder, stop=stop))


@action("Leave articles unembedded")
def sketch_scene(store: str, dataset: Ref, embedder: str) -> Scene:
    """For a dry run, whose prompts need only the text. Stored embeddings can decide which replies are cached."""
    return Scene(dataset, recall(embed_articles, store, dataset, embedder) or blank_articles(store, dataset))


@stored
def embed_articles(store: str, dataset: Ref, embedder: str, *, stop: Event | None) -> Result:
    return Result({"articles": annotate(load_dataset(dataset).articles, embedder, open_store(store), stop)})


@stored
def blank_articles(store: str, dataset: Ref) -> Result:
    vector = pl.lit([0], pl.Array(pl.Float16, 1))
    return Result({"articles": load_dataset(dataset).articles.with_columns(vector=vector, topic=pl.lit(""))})
