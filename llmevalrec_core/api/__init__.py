"""The command line's jobs as functions, for notebooks. They run in this process, with no Prefect.

Options are the command line's, with underscores. `news`, `clicks`, `impressions` and `personas` take paths or
polars frames. `ranker` is a list as on the command line, or a dict whose values may also be objects or functions.
"""

from typing import Any

from llmevalrec_core.api.arguments import Rankers, settled
from llmevalrec_core.api.jobs import compare_arms, compare_rankers
from llmevalrec_core.api.readers import LocalReaders
from llmevalrec_core.api.results import Results
from llmevalrec_core.data.articles import articles_for
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.histories import with_histories
from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.predictions import read_predictions
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import article_ids, clicks_of
from llmevalrec_core.evaluation.score import score_log
from llmevalrec_core.rankers.contract import check_contract
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings
from llmevalrec_core.simulation.dataset import read_inputs
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate

__all__ = ["Results", "Slates", "abtest", "check_contract", "read_slates", "score", "simulate"]


def simulate(*, ranker: Rankers, **options: Any) -> Results:
    """Simulates readers, and says which rankers beat the first."""
    with settled(SimulateSettings, ranker, options) as (settings, lineup):
        return compare_rankers(LocalReaders.of(settings), lineup, settings)


def abtest(*, ranker: Rankers, **options: Any) -> Results:
    """Lets each ranker serve its own slates to a copy of the same readers."""
    with settled(ABTestSettings, ranker, options) as (settings, lineup):
        return compare_arms(LocalReaders.of(settings), lineup, settings)


def score(*, clicks: Any, ranker: Rankers, **options: Any) -> Results:
    """Measures predictions, as files or frames, on a labelled log. Nothing is simulated."""
    with settled(SimulateSettings, ranker, options | {"clicks": clicks, "news": ""}) as (settings, lineup):
        lineup.require_files()
        log = read_clicks(str(settings.clicks), settings, histories=False)
        scores = {spec.name: read_predictions(spec.source, settings).scores(log, whole=True) for spec in lineup.specs}
        return Results(score_log(log, scores, settings.metric, settings.seed).model_dump())


def read_slates(*, news: Any, clicks: Any, **options: Any) -> Slates:
    """A labelled log as rankers get it: to try one on, or for `check_contract`."""
    with settled(SimulateSettings, ["random"], options | {"news": news, "clicks": clicks}) as (settings, _):
        articles, log, _ = read_inputs(settings)
        log = with_histories(log, clicks_of(log))
        used = articles_for(article_ids(log), articles)
        return Slates(log, Catalogue(annotate(used, settings.embedder, open_store(settings.store))))
