"""Judging the rankers on a simulation."""

from concurrent.futures import ThreadPoolExecutor
from copy import replace
from dataclasses import dataclass

import polars as pl

from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import has_pools
from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.fewer_slots import check_lifts
from llmevalrec_core.evaluation.lift import against_max_loss
from llmevalrec_core.evaluation.pools import Pools
from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.evaluation.summary import Evaluation, Logs, Measurement, describe_run, unseen_only
from llmevalrec_core.evaluation.validation import ValidationSummary, validated
from llmevalrec_core.evaluation.wording import grading_notes
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.pipeline.lifts import Lifts
from llmevalrec_core.pipeline.rankers import Scored
from llmevalrec_core.pipeline.readers import Simulation
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.rankers.builtin import BUILT_IN
from llmevalrec_core.rankers.training import Scores
from llmevalrec_core.settings.simulate import ComparisonSettings
from llmevalrec_core.settings.verdicts import DecisionSettings, VerdictSettings
from llmevalrec_core.simulation.hidden import revealed
from llmevalrec_core.store.results import Ref


@dataclass(frozen=True)
class Experiment:
    """All that decides the verdicts. The summary that it gives has yet to get the run's `llm`."""

    simulation: Simulation
    scores: list[tuple[str, Ref[Scores] | RankerError]]
    settings: VerdictSettings
    seed: int
    note: str | None
    built_in: list[str]
    slate_size: int | None
    decision: DecisionSettings

    @classmethod
    def of(cls, simulation: Simulation, scores: Scored, settings: ComparisonSettings) -> Experiment:
        return cls(
            simulation,
            list(scores.items()),
            VerdictSettings.within(settings),
            settings.seed,
            settings.note,
            [spec.name for spec in settings.rankers if spec.source in BUILT_IN],
            settings.slate_size,
            DecisionSettings.within(settings),
        )

    def evaluation(self) -> Evaluation:
        readers, simulated = self.simulation.readers, self.simulation.simulated.value
        environment, scored = readers.environment.value, Outcomes(simulated.log.filter("scored"))
        shown, real = (Slates(log, environment.catalogue).in_pools for log in (scored.log, readers.real.value.log))

        def measure(name: str, scores: Ref[Scores] | RankerError) -> Measurement | RankerError:
            if isinstance(scores, RankerError):
                return scores
            own, is_own = scores.load(), name not in self.built_in
            return Measurement.of(scored, environment.catalogue, own.simulated[shown], own.real[real], is_own)

        scores = dict(self.scores)
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            measured = dict(zip(scores, pool.map(measure, scores, scores.values()), strict=True))
        logs = Logs(scored, Outcomes(readers.real.value.log), simulated.signals, environment.dataset.is_logged)
        return Evaluation.of(logs, measured, self.settings, self.seed)

    def lifts(self, evaluation: Evaluation) -> Lifts:
        if not has_pools(self.simulation.simulated.value.log):
            return Lifts({}, [])
        scores = {name: own.load() for name, own in self.scores if isinstance(own, Ref)}
        return Lifts.of(self.simulation, scores, evaluation, self.settings, self.slate_size, self.seed)

    def summary(self, evaluation: Evaluation, lifts: Lifts) -> SimulationSummary:
        readers, server = self.simulation.readers, self.simulation.server
        dataset, agent = readers.environment.dataset.value, readers.agents.agent.kind
        run = describe_run(dataset, Usage(), self.note, server, agent=agent, prompt=readers.prompt)
        if grading := self.simulation.grading:
            run = replace(run, grading=grading, notes=[*run.notes, *grading_notes(grading)])
        summary = evaluation.summary(dataset.slates, replace(run, notes=[*run.notes, *lifts.notes]))
        daily, baseline = self.decision.daily_requests or dataset.daily_requests, self.scores[0][0]
        rows = [
            evaluation.pairings[name].screened(lift.comparison(name, baseline, daily))
            for name, lift in lifts.found.items()
        ]
        return replace(
            summary, comparisons=[against_max_loss(row, self.decision.max_loss) for row in rows] + summary.comparisons
        )


@step("Judge the rankers")
def judge_rankers(_: Context, experiment: Experiment) -> SimulationSummary:
    evaluation = experiment.evaluation()
    return experiment.summary(evaluation, experiment.lifts(evaluation))


@step("Judge the rankers, and compare with the hidden labels")
def judge_simulator(_: Context, experiment: Experiment) -> ValidationSummary:
    evaluation, environment = experiment.evaluation(), experiment.simulation.readers.environment.value
    simulated = evaluation.estimator.simulated
    hidden = Outcomes(revealed(simulated.log, environment.dataset))
    slates, settings, seed = Slates(hidden.log, environment.catalogue), experiment.settings, experiment.seed
    scores = {name: own.load().simulated[slates.in_pools] for name, own in experiment.scores if isinstance(own, Ref)}
    summary = experiment.summary(evaluation, experiment.lifts(evaluation))
    checked = validated(summary, simulated, hidden, slates, scores, settings, seed)
    if not evaluation.pairs:
        return checked
    whole = Pools(
        hidden.log, environment.catalogue, experiment.simulation.simulated.value.signals[slates.in_pools], seed
    )
    unseen = {name: unseen_only(own, hidden.log, settings.trained_until.get(name)) for name, own in scores.items()}
    lift = check_lifts(whole, unseen, experiment.slate_size, settings.position_bias)
    return replace(checked, validation=replace(checked.validation, lift=lift))
