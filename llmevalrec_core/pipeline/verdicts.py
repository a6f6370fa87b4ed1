"""Judging the rankers on a simulation."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.evaluation.summary import Evaluation, Logs, Measurement, describe_run
from llmevalrec_core.evaluation.validation import ValidationSummary, validated
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.pipeline.rankers import Scored
from llmevalrec_core.pipeline.readers import Simulation
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.rankers.builtin import BUILT_IN
from llmevalrec_core.rankers.training import Scores
from llmevalrec_core.settings.simulate import ComparisonSettings
from llmevalrec_core.settings.verdicts import VerdictSettings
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

    @classmethod
    def of(cls, simulation: Simulation, scores: Scored, settings: ComparisonSettings) -> Experiment:
        built_in = [spec.name for spec in settings.rankers if spec.source in BUILT_IN]
        verdicts = VerdictSettings.within(settings)
        return cls(simulation, list(scores.items()), verdicts, settings.seed, settings.note, built_in)

    def evaluation(self) -> Evaluation:
        readers, simulated = self.simulation.readers, self.simulation.simulated.value
        environment, scored = readers.environment.value, Outcomes(simulated.log.filter("scored"))

        def measure(name: str, scores: Ref[Scores] | RankerError) -> Measurement | RankerError:
            if isinstance(scores, RankerError):
                return scores
            own = scores.load()
            return Measurement.of(scored, environment.catalogue, own.simulated, own.real, name not in self.built_in)

        scores = dict(self.scores)
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            measured = dict(zip(scores, pool.map(measure, scores, scores.values()), strict=True))
        logs = Logs(scored, Outcomes(readers.real.value.log), simulated.signals, environment.dataset.is_logged)
        return Evaluation.of(logs, measured, self.settings, self.seed)

    def summary(self, evaluation: Evaluation) -> SimulationSummary:
        readers, server = self.simulation.readers, self.simulation.server
        dataset, agent = readers.environment.dataset.value, readers.agents.agent.kind
        run = describe_run(dataset, Usage(), self.note, server, agent=agent, prompt=readers.prompt)
        return evaluation.summary(dataset.slates, run)


@step("Judge the rankers")
def judge_rankers(_: Context, experiment: Experiment) -> SimulationSummary:
    return experiment.summary(experiment.evaluation())


@step("Judge the rankers, and compare with the hidden labels")
def judge_simulator(_: Context, experiment: Experiment) -> ValidationSummary:
    evaluation, environment = experiment.evaluation(), experiment.simulation.readers.environment.value
    simulated = evaluation.estimator.simulated
    hidden = Outcomes(revealed(simulated.log, environment.dataset))
    scores = {name: own.load().simulated for name, own in experiment.scores if isinstance(own, Ref)}
    slates = Slates(hidden.log, environment.catalogue)
    return validated(
        experiment.summary(evaluation), simulated, hidden, slates, scores, experiment.settings, experiment.seed
    )
