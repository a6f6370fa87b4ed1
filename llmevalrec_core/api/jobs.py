"""`simulate` and `abtest`, once the readers are ready."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from llmevalrec_core.api.arguments import Lineup
from llmevalrec_core.api.readers import LocalReaders
from llmevalrec_core.api.results import Results
from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.arms import ArmLog, all_clicks, summarize_arms
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.results import Run
from llmevalrec_core.evaluation.summary import Evaluation, Logs, Measurement, describe_run
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.rankers.scoring import is_file, score_with
from llmevalrec_core.rankers.training import Scores, fit_and_score
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings
from llmevalrec_core.simulation.serving import ServingRanker, pools_of, real_scores, serve_day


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
    rankers = {
        name: Measurement.of(simulated, environment.catalogue, own.simulated, own.real)
        if isinstance(own, Scores)
        else own
        for name, own in scores.items()
    }
    logs = Logs(simulated, Outcomes(readers.real), grades, environment.dataset.is_logged)
    run = _run(readers, facts, settings.note, settings.server.name if settings.server else None)
    summary = (
        Evaluation.of(logs, rankers, settings, settings.seed).summary(environment.dataset.slates, run).model_dump()
    )
    lists = {"article_id": "candidates", "probability": "probability", "clicked": "clicked"}
    clicks = log.select("impression_id", "user_id", **lists, time="time", scored="scored").explode(*lists)
    return Results(summary, clicks)


def compare_arms(readers: LocalReaders, lineup: Lineup, settings: ABTestSettings) -> Results:
    arms = _each(lineup, partial(_run_arm, readers, lineup, settings))
    run = _run(readers, readers.settle(), settings.note)
    return Results(
        summarize_arms(arms, readers.environment, readers.real, run, settings).model_dump(), all_clicks(arms)
    )


def _run(readers: LocalReaders, facts: dict[str, Any], note: str | None, server: str | None = None) -> Run:
    return describe_run(readers.environment.dataset, Usage(**facts.pop("llm")), note, server, **facts)


def _simulated(readers: LocalReaders, lineup: Lineup, settings: SimulateSettings) -> tuple[pl.DataFrame, pl.DataFrame]:
    if not settings.server:
        return readers.simulate(settings.seed, None)
    with ServingRanker(lineup.open_ranker(settings.server), readers.environment) as server:
        return readers.simulate(settings.seed, partial(server.slates, size=settings.slate_size))


def _run_arm(readers: LocalReaders, lineup: Lineup, settings: ABTestSettings, spec: RankerSpec) -> ArmLog:
    environment, days = readers.environment, list[pl.DataFrame]()
    with ServingRanker(lineup.open_ranker(spec), environment) as server:
        for day in environment.dataset.facts()["days"]:
            appraised = readers.signals(pools_of(environment.dataset, day, days), environment.simulated_stats)
            log, overlap = serve_day(server, *appraised, readers.calibration, days, settings, settings.seed)
            days.append(log)
    return ArmLog(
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
