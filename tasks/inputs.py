"""Reading and annotating a run's inputs."""

from llmevalrec_core.rankers.scoring import check_ranker
from llmevalrec_core.report.outputs import check_out
from llmevalrec_core.settings.inputs import InputSettings, Layout
from llmevalrec_core.settings.simulate import SimulateSettings
from llmevalrec_core.simulation.study import inputs_fingerprint, read_study
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import Ref, Result, stored
from llmevalrec_core.text.annotate import annotate
from tasks.loading import load_study
from tasks.step import step


def checked_study(settings: SimulateSettings) -> Ref:
    """Raises for any bad input. It is no task, so that the command line can call it before a server starts."""
    check_out(settings.out, [settings.news, settings.clicks, settings.impressions])
    content = inputs_fingerprint(settings.news, settings.clicks, settings.impressions)
    # The seed draws random slates, and nothing else here.
    seed = 0 if settings.impressions else settings.seed
    study = store_study(settings.store, InputSettings.within(settings), seed, content)
    check_rankers(study, settings)
    return study


def check_rankers(ref: Ref, settings: SimulateSettings) -> None:
    study = load_study(ref)
    for spec in settings.rankers:
        check_ranker(spec, Layout.within(settings), study.slates.filter("scored"), study.real)


@stored
def store_study(store: str, settings: InputSettings, seed: int, content: str) -> Result:
    study = read_study(settings, seed)
    return Result(study.tables(), study.facts())


@step("Embed articles")
def embed_articles(store: str, study: Ref, embedder: str) -> Result:
    return Result({"articles": annotate(load_study(study).articles, embedder, open_store(store))})
