"""The command line's jobs as functions, for notebooks. They run in this process, with no Prefect.

Options are the command line's, with underscores. `news`, `clicks`, `impressions` and `personas` take paths or
polars frames. `ranker` is a list as on the command line, or a dict whose values may also be objects or functions.
Files are written only if `out` is given.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from llmevalrec_core.api.arguments import Rankers, settings_from
from llmevalrec_core.api.results import Results
from llmevalrec_core.data.articles import articles_for
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.histories import with_histories
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import article_ids, clicks_of
from llmevalrec_core.errors import InputError
from llmevalrec_core.evaluation.arms import all_clicks
from llmevalrec_core.evaluation.results import CostPlan
from llmevalrec_core.pipeline.abtest import abtest as run_abtest
from llmevalrec_core.pipeline.outputs import check_out, files_of
from llmevalrec_core.pipeline.runner import Runner, threaded_runner
from llmevalrec_core.pipeline.score import score as run_score
from llmevalrec_core.pipeline.simulate import simulate as run_simulate
from llmevalrec_core.rankers.contract import check_contract
from llmevalrec_core.rankers.scoring import is_file
from llmevalrec_core.report.outputs import clicks_table, report_file, sample_readers, write_out
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.rankers import ScoreSettings
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings
from llmevalrec_core.simulation.dataset import read_inputs
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate

__all__ = ["Results", "Slates", "abtest", "check_contract", "read_slates", "score", "simulate"]


def simulate(*, ranker: Rankers, **options: Any) -> Results:
    """Simulates readers, and says which rankers beat the first."""
    with settings_from(SimulateSettings, ranker, options) as (settings, objects), _local_runner(settings) as run:
        result = run_simulate(run, settings, objects)
        assert not isinstance(result, CostPlan)
        if "out" in options:
            write_out(settings.out, result.summary, files_of(result))
        return Results(result.summary, clicks_table(result.log), sample_readers(result.log, result.articles))


def abtest(*, ranker: Rankers, **options: Any) -> Results:
    """Lets each ranker serve its own slates to a copy of the same readers."""
    with settings_from(ABTestSettings, ranker, options) as (settings, objects), _local_runner(settings) as run:
        result = run_abtest(run, settings, objects)
        assert not isinstance(result, CostPlan)
        if "out" in options:
            write_out(settings.out, result.summary, files_of(result))
        return Results(result.summary, all_clicks(result.arms))


def score(*, clicks: Any, ranker: Rankers, **options: Any) -> Results:
    """Measures predictions, as files or frames, on a labelled log. Nothing is simulated."""
    with settings_from(SimulateSettings, ranker, options | {"clicks": clicks, "news": ""}) as (settings, _):
        if others := [spec.name for spec in settings.rankers if not is_file(spec)]:
            raise InputError(f"`score` takes predictions as files or frames, and {others[0]} is neither.")
        summary = run_score(ScoreSettings.within(settings))
        if "out" in options:
            write_out(settings.out, summary, report_file(summary))
        return Results(summary)


def read_slates(*, news: Any, clicks: Any, **options: Any) -> Slates:
    """A labelled log as rankers get it: to try one on, or for `check_contract`."""
    with settings_from(SimulateSettings, ["random"], options | {"news": news, "clicks": clicks}) as (settings, _):
        articles, log, _ = read_inputs(settings)
        log = with_histories(log, clicks_of(log))
        used = articles_for(article_ids(log), articles)
        return Slates(log, Catalogue(annotate(used, settings.embedder, open_store(settings.store))))


@contextmanager
def _local_runner(settings: RunSettings) -> Iterator[Runner]:
    """Gives the pipeline a `map` on threads. The steps' results last only as long as the call."""
    if "out" in settings.model_fields_set:
        check_out(settings)
    with TemporaryDirectory() as results, threaded_runner(settings, results) as run:
        yield run
