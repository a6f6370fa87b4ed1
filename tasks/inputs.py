"""Reading and annotating a run's inputs."""

from threading import Event

import polars as pl

from llmevalrec_core.report.outputs import check_out
from llmevalrec_core.settings.abtest import ABTestSettings
from llmevalrec_core.settings.inputs import InputSettings
from llmevalrec_core.settings.scenario import Scenario
from llmevalrec_core.settings.simulate import ComparisonSettings, SimulateSettings
from llmevalrec_core.simulation.checks import check_plan, check_scoring
from llmevalrec_core.simulation.study import inputs_fingerprint, read_study
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import Ref, Result, recall, stored
from llmevalrec_core.text.annotate import annotate
from tasks.loading import Scene, load_study
from tasks.step import action


def checked_study(settings: SimulateSettings | ABTestSettings) -> Ref:
    """Raises for any bad input. It is no task, so that the command line can call it before a server starts."""
    inputs = settings.inputs
    paths = inputs.news, inputs.clicks, inputs.impressions
    check_out(settings.out, [*paths, settings.persona_file])
    # The seed draws random slates, and nothing else here.
    seed = 0 if inputs.impressions else settings.seed
    study = store_study(settings.store, inputs, seed, settings.scenario, inputs_fingerprint(*paths))
    check_plan(load_study(study), settings)
    return study


def check_rankers(ref: Ref, settings: ComparisonSettings) -> None:
    check_scoring(load_study(ref), settings)


@stored
def store_study(store: str, settings: InputSettings, seed: int, scenario: Scenario, content: str) -> Result:
    study = read_study(settings, seed, scenario)
    return Result(study.tables(), study.facts())


@action("Embed articles")
def set_scene(store: str, study: Ref, embedder: str, *, stop: Event | None = None) -> Scene:
    return Scene(study, embed_articles(store, study, embedder, stop=stop))


@action("Leave articles unembedded")
def sketch_scene(store: str, study: Ref, embedder: str) -> Scene:
    """For a dry run, whose prompts need only the text. Stored embeddings can decide which replies are cached."""
    return Scene(study, recall(embed_articles, store, study, embedder) or blank_articles(store, study))


@stored
def embed_articles(store: str, study: Ref, embedder: str, *, stop: Event | None) -> Result:
    return Result({"articles": annotate(load_study(study).articles, embedder, open_store(store), stop)})


@stored
def blank_articles(store: str, study: Ref) -> Result:
    vector = pl.lit([0], pl.Array(pl.Float16, 1))
    return Result({"articles": load_study(study).articles.with_columns(vector=vector, topic=pl.lit(""))})
