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
from llmevalrec_core.rankers.exams import Scores, examine
from llmevalrec_core.rankers.scoring import is_file, score_with
from llmevalrec_core.report.words import introduced
from llmevalrec_core.settings.abtest import ABTestSettings
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.settings.simulate import SimulateSettings
from llmevalrec_core.simulation.loop import pools_of, real_scores, serve_day
from llmevalrec_core.simulation.serving import Server, as_served


def compare_rankers(readers: LocalReaders, lineup: Lineup, settings: SimulateSettings) -> Results:
    world, (log, grades) = readers.world, _simulated(readers, lineup, settings)
    facts, exams, simulated = readers.settle(), world.exams(log, readers.real), Outcomes(log.filter("scored"))

    def scores_of(spec: RankerSpec) -> Scores:
        if is_file(spec):
            return score_with(spec, settings, *exams, settings.seed)
        with lineup.entered(spec) as entrant:
            return examine(entrant, *exams, spec.fit_share)

    scores = _each(lineup, scores_of)
    contestants = {
        name: Contestant(simulated.measure(own.simulated), own.real)
        for name, own in scores.items()
        if isinstance(own, Scores)
    }
    trial = Trial(simulated, Outcomes(readers.real), grades, world.study.is_logged)
    summary = summarize(trial, contestants, next(iter(scores)), settings, settings.seed)
    summary["rankers"] = {name: summary["rankers"].get(name) or {"error": str(own)} for name, own in scores.items()}
    summary |= {"impressions": count_impressions(world.study.slates, simulated), **facts}
    summary = introduced(summary, world.study.facts(), settings.metric, settings.note)
    summary = as_served(summary, settings.server.name) if settings.server else summary
    lists = {"article_id": "candidates", "probability": "probability", "clicked": "clicked"}
    clicks = log.select("impression_id", "user_id", **lists, time="time", scored="scored").explode(*lists)
    return Results(summary, clicks)


def compare_arms(readers: LocalReaders, lineup: Lineup, settings: ABTestSettings) -> Results:
    arms = _each(lineup, partial(_run_arm, readers, lineup, settings))
    facts = readers.settle()
    return Results(summarize_arms(arms, readers.world, readers.real, settings) | facts, all_clicks(arms))


def _simulated(readers: LocalReaders, lineup: Lineup, settings: SimulateSettings) -> tuple[pl.DataFrame, pl.DataFrame]:
    if not settings.server:
        return readers.simulate(settings.seed, None)
    with Server(lineup.entered(settings.server), readers.world) as server:
        return readers.simulate(settings.seed, partial(server.slates, size=settings.slate_size))


def _run_arm(readers: LocalReaders, lineup: Lineup, settings: ABTestSettings, spec: RankerSpec) -> Arm:
    world, days = readers.world, list[pl.DataFrame]()
    with Server(lineup.entered(spec), world) as server:
        for day in world.study.facts()["days"]:
            appraised = readers.appraise(pools_of(world.study, day, days), world.simulated_past)
            log, overlap = serve_day(server, *appraised, readers.calibration, days, settings, settings.seed)
            days.append(log)
    return Arm(pl.concat(days), overlap, real_scores(lineup.entered(spec), world, readers.real, spec.fit_share))


def _each[T](lineup: Lineup, job: Callable[[RankerSpec], T]) -> dict[str, T | RankerError]:
    results: dict[str, T | RankerError] = {}
    for spec in lineup.specs:
        try:
            results[spec.name] = job(spec)
        except RankerError as error:
            results[spec.name] = error
    return results
