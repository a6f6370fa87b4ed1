"""Reading and checking a run's inputs, and embedding their articles."""

from dataclasses import dataclass

import polars as pl

from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.files import fingerprint
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.inputs import InputSettings, Layout
from llmevalrec_core.settings.scenario import Scenario
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings, Split, ValidateSettings
from llmevalrec_core.simulation.dataset import Dataset, inputs_fingerprint, read_dataset, with_personas
from llmevalrec_core.simulation.environment import Environment
from llmevalrec_core.simulation.hidden import read_hidden_dataset
from llmevalrec_core.simulation.inspection import check_plan, check_scoring, prediction_files
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import Ref, shared
from llmevalrec_core.text.annotate import annotate
from llmevalrec_core.users.synthetic import imagine_personas, read_personas


def checked_dataset(run: Runner, settings: SimulateSettings | ABTestSettings) -> Ref[Dataset]:
    """Raises for any bad input, before anything is spent."""
    inputs = settings.inputs
    seed = 0 if inputs.impressions else settings.seed  # It draws random slates, and nothing else here.
    files = prediction_files(settings) if isinstance(settings, SimulateSettings) and not settings.server else []
    content = inputs_fingerprint(inputs.news, inputs.clicks, inputs.impressions) + fingerprint(*files)
    dataset = run(read_inputs(inputs, seed, settings.scenario, files, content))
    check_plan(dataset.value, settings)
    return dataset


def checked_hidden_dataset(run: Runner, settings: ValidateSettings) -> Ref[Dataset]:
    files = prediction_files(settings)
    content = inputs_fingerprint(settings.news, settings.clicks) + fingerprint(*files)
    dataset = run(hide_labels(Split.within(settings), settings.seed, files, content))
    check_scoring(dataset.value, settings.simulation)
    return dataset


@step("Read the inputs")
def read_inputs(
    _: Context, settings: InputSettings, seed: int, scenario: Scenario, predictions: list[str], content: str
) -> Dataset:
    return read_dataset(settings, seed, scenario, predictions)


@step("Read the log, and hide its later labels")
def hide_labels(_: Context, split: Split, seed: int, predictions: list[str], content: str) -> Dataset:
    return read_hidden_dataset(split, seed, predictions)


def peopled(run: Runner, dataset: Ref[Dataset], settings: SimulateSettings | ABTestSettings) -> Ref[Dataset]:
    """The dataset with the readers that `--personas` asks for."""
    if path := settings.persona_file:
        personas = run(load_personas(path, Layout.within(settings), fingerprint(path)))
    elif settings.personas == "claude":
        personas = run(write_personas(dataset, settings.models.profiler, load_prompt("personas")))
    else:
        return dataset
    # A dry run embeds nothing, and the catalogue's readers cost about as much.
    return dataset if settings.dry_run else run(deal_personas(dataset, personas, settings.embedder, settings.seed))


@step("Read the personas")
def load_personas(_: Context, path: str, layout: Layout, content: str) -> pl.DataFrame:
    return read_personas(path, layout)


@step("Have Claude write personas")
def write_personas(context: Context, dataset: Ref[Dataset], model: str, prompt: str) -> pl.DataFrame:
    return imagine_personas(dataset.value.articles, context.model, model, prompt)


@step("Give readers their personas")
def deal_personas(
    context: Context, dataset: Ref[Dataset], personas: Ref[pl.DataFrame], embedder: str, seed: int
) -> Dataset:
    return with_personas(dataset.value, personas.load(), embedder, open_store(context.store), seed)


@dataclass(frozen=True)
class EnvironmentRef:
    dataset: Ref[Dataset]
    articles: Ref[pl.DataFrame]
    """With their vectors and topics."""

    @property
    def value(self) -> Environment:
        return shared(EnvironmentRef._load, self)

    def _load(self) -> Environment:
        return Environment(self.dataset.value, Catalogue(self.articles.load()))


@step("Embed the articles")
def embed_articles(context: Context, dataset: Ref[Dataset], embedder: str) -> pl.DataFrame:
    return annotate(dataset.value.articles, embedder, open_store(context.store), context.stopped)


@step("Leave the articles unembedded")
def blank_articles(_: Context, dataset: Ref[Dataset]) -> pl.DataFrame:
    """For a dry run, whose prompts need only the text."""
    return dataset.value.articles.with_columns(vector=pl.lit([0], pl.Array(pl.Float16, 1)), topic=pl.lit(""))
