"""`simulate` and `abtest`, once the readers are ready."""

from collections.abc import Callable
from functools import partial

import polars as pl

from llmevalrec_core.api.arguments import Lineup
from llmevalrec_core.api.readers import LocalReaders
from llmevalrec_core.api.results import Results
from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.arms import Arm, all_clicks, summarize_arms
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.summary import Contestant, Trial, count_impressions, summarize
from llmevalrec_core.rankers.scoring import is_file, score_with
from llmevalrec_core.rankers.training import Scores, fit_and_score
from llmevalrec_core.report.words import introduced
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings
from llmevalrec_core.simulation.serving import ServingRanker, as_served, pools_of, real_scores, serve_day


def compare_rankers(readers: LocalReaders, lineup: Lineup, settings: SimulateSettings) -> Results:
    environment, (log, grades) = readers.environment, _simulated(readers, lineup, settings)
    facts, ranker_inputs, simulated = (
        readers.settle(),
        environment.ranker_inputs(log, readers.real),
        Outcomes(log.filter("scored")),
    )

    def scores_of(spec: RankerSpec) -> Scores:
        if is_file(spec):
            return score_with(spec, settings, *ranker_inputs, settings.seed)
        with lineup.open_ranker(spec) as factory:
            return fit_and_score(factory, *ranker_inputs, spec.fit_share)

    scores = _each(lineup, scores_of)
    contestants = {
        name: Contestant(simulated.measure(own.simulated), own.real)
        for name, own in scores.items()
        if isinstance(own, Scores)
    }
    trial = Trial(simulated, Outcomes(readers.real), grades, environment.dataset.is_logged)
    summary = summarize(trial, contestants, next(iter(scores)), settings, settings.seed)
    summary["rankers"] = {name: summary["rankers"].get(name) or {"error": str(own)} for name, own in scores.items()}
    summary |= {"impressions": count_impressions(environment.dataset.slates, simulated), **facts}
    summary = introduced(summary, environment.dataset.facts(), settings.metric, settings.note)
    summary = as_served(summary, settings.server.name) if settings.server else summary
    lists = {"article_id": "candidates", "probability": "probability", "clicked": "clicked"}
    clicks = log.select("impression_id", "user_id", **lists, time="time", scored="scored").explode(*lists)
    return Results(summary, clicks)


def compare_arms(readers: LocalReaders, lineup: Lineup, settings: ABTestSettings) -> Results:
    arms = _each(lineup, partial(_run_arm, readers, lineup, settings))
    facts = readers.settle()
    return Results(summarize_arms(arms, readers.environment, readers.real, settings) | facts, all_clicks(arms))


def _simulated(readers: LocalReaders, lineup: Lineup, settings: SimulateSettings) -> tuple[pl.DataFrame, pl.DataFrame]:
    if not settings.server:
        return readers.simulate(settings.seed, None)
    with ServingRanker(lineup.open_ranker(settings.server), readers.environment) as server:
        return readers.simulate(settings.seed, partial(server.slates, size=settings.slate_size))


def _run_arm(readers: LocalReaders, lineup: Lineup, settings: ABTestSettings, spec: RankerSpec) -> Arm:
    environment, days = readers.environment, list[pl.DataFrame]()
    with ServingRanker(lineup.open_ranker(spec), environment) as server:
        for day in environment.dataset.facts()["days"]:
            appraised = readers.signals(pools_of(environment.dataset, day, days), environment.simulated_stats)
            log, overlap = serve_day(server, *appraised, readers.calibration, days, settings, settings.seed)
            days.append(log)
    return Arm(
        pl.concat(days), overlap, real_scores(lineup.open_ranker(spec), environment, readers.real, spec.fit_share)
    )


def _each[T](lineup: Lineup, job: Callable[[RankerSpec], T]) -> dict[str, T | RankerError]:
    results: dict[str, T | RankerError] = {}
    for spec in lineup.specs:
        try:
            results[spec.name] = job(spec)
        except RankerError as error:
            results[spec.name] = error
    return results
