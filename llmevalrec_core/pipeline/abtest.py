"""The paper's online experiment: a closed loop for each ranker."""

from copy import replace
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, flat
from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.arms import ArmLog, summarize_arms
from llmevalrec_core.evaluation.results import ABTestSummary, CostPlan
from llmevalrec_core.evaluation.summary import describe_run
from llmevalrec_core.pipeline.grading import claude_readers
from llmevalrec_core.pipeline.inputs import checked_dataset, peopled
from llmevalrec_core.pipeline.rankers import Objects, Offered, RankerSource, Server, logs_of
from llmevalrec_core.pipeline.readers import Readers, Shard, Signals, joined, read_slates
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.settings.simulate import ABTestSettings, PageSettings, SlateSettings
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.simulation.serving import pools_of, real_scores, serve_day
from llmevalrec_core.store.results import Ref


@dataclass(frozen=True)
class ABTestResult:
    summary: ABTestSummary
    arms: dict[str, ArmLog | RankerError]
    articles: pl.DataFrame


@dataclass(frozen=True)
class ArmDay:
    log: pl.DataFrame
    overlap: float


def abtest(run: Runner, settings: ABTestSettings, objects: Objects) -> ABTestResult | CostPlan:
    readers = Readers.prepare(run, peopled(run, checked_dataset(run, settings), settings), settings)
    readers = claude_readers(run, readers, settings) if settings.agent == "claude" else readers
    arms: dict[str, ArmLog | RankerError] = {}
    clicked = flat(readers.real.value.log["clicked"]).to_numpy()
    logged_ctr = float(clicked.mean()) if clicked.any() and not settings.base_ctr else None
    page = PageSettings(**dict(SlateSettings.within(settings)))
    page = replace(page, base_ctr=settings.base_ctr or logged_ctr or page.base_ctr)
    for spec in settings.rankers:
        ranker, wanted_ctr = RankerSource.of(spec, settings.seed, objects), None if arms else logged_ctr
        try:
            arms[spec.name], page = _run_arm(run, ranker, readers, page, wanted_ctr, settings)
        except RankerError as error:
            arms[spec.name] = error
    usage, environment = run.settle(), readers.environment.value
    if settings.dry_run:
        return CostPlan(llm=usage)
    about = describe_run(environment.dataset, usage, settings.note, agent=settings.agent, prompt=readers.prompt)
    summary = summarize_arms(arms, environment, readers.real.value.log, about, page, settings)
    return ABTestResult(summary, arms, environment.dataset.articles)


def _run_arm(
    run: Runner, ranker: RankerSource, readers: Readers, page: PageSettings, ctr: float | None, settings: ABTestSettings
) -> tuple[ArmLog, PageSettings]:
    """If a `ctr` is given, the page's base CTR is set so that the arm starts with it."""
    dataset, days = readers.environment.dataset, list[Ref[ArmDay]]()
    with Server(run, ranker, readers.environment) as server:
        for day in dataset.value.days:
            shards = Shard.split(run(find_candidates(dataset, day, days)), "slates", settings.shard_size, [day])
            signals = run.map([read_slates(shard, readers.agents) for shard in shards])
            if ctr and not days:
                trial = run(serve_and_click(server, day, signals, readers, days, page, settings.seed)).part("log")
                page = replace(page, base_ctr=page.base_ctr * ctr / (trial["probability"].explode().mean() or ctr))
            days = [*days, run(serve_and_click(server, day, signals, readers, days, page, settings.seed))]
    real = readers.real.value.log
    scores = np.full(len(flat(real["candidates"])), np.nan)
    if real.height and not settings.dry_run:
        (scored,) = run.try_map([score_real_log(ranker, readers).locally()])
        scores = scored.load() if isinstance(scored, Ref) else scores
    return ArmLog(pl.concat(logs_of(days)), days[-1].part("overlap"), scores), page


@step("Find the candidates of {day}")
def find_candidates(_: Context, dataset: Ref[Dataset], day: date, earlier: list[Ref[ArmDay]]) -> Offered:
    return Offered(pools_of(dataset.value, day, logs_of(earlier)))


@step("Serve {day} with {server.name}, and click")
def serve_and_click(
    _: Context,
    server: Server,
    day: date,
    signals: list[Ref[Signals]],
    readers: Readers,
    earlier: list[Ref[ArmDay]],
    page: PageSettings,
    seed: int,
) -> ArmDay:
    pools, calibration = joined(readers.environment, signals), readers.real.value.calibration
    return ArmDay(*serve_day(server, *pools, calibration, logs_of(earlier), page, seed))


@step("Score the real log with {ranker.spec.name}")
def score_real_log(context: Context, ranker: RankerSource, readers: Readers) -> Floats:
    real = readers.real.value.log
    return real_scores(ranker.open(context.store), readers.environment.value, real, ranker.spec.fit_share)
