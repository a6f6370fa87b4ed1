"""The statistics of a run without its orchestration, for benchmarks that repeat it hundreds of times."""

from dataclasses import dataclass, replace

import polars as pl

from llmevalrec_core.agents.calibration import Calibration, select
from llmevalrec_core.agents.embedded import EmbeddedAgent
from llmevalrec_core.data.article_stats import ArticleStats, ClickCounts
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.results import Run, Variety
from llmevalrec_core.evaluation.summary import Evaluation, Logs, Measurement
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.rankers.builtin import BUILT_IN
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.simulation.dataset import traffic_of
from llmevalrec_core.simulation.day import click
from llmevalrec_core.users.profiles import ENGAGEMENT


def stats_of(log, catalogue):
    clicks = ClickCounts(log, catalogue)
    return ArticleStats(catalogue, traffic_of(log), clicks, clicks)


@dataclass(frozen=True)
class LogWithSignals:
    """A labelled log, with the agent's signals and the rankers' scores for all of it."""

    slates: Slates
    signals: pl.DataFrame
    scores: dict

    @classmethod
    def of(cls, log, stats, scores):
        slates = Slates(log.with_columns(ENGAGEMENT, scored=True, remembers=False), stats.catalogue)
        # Parts of the log will have their labels hidden, so the agent may not follow its clicks.
        blind = replace(stats, real=ClickCounts(log.clear(), stats.catalogue))
        return cls(slates, EmbeddedAgent(blind).signals(slates), scores)

    def part(self, wanted):
        rows = self.slates.groups.spread(wanted.to_numpy())
        return LogWithSignals(
            *select(self.slates, self.signals, wanted), {n: own[rows] for n, own in self.scores.items()}
        )

    def with_signals(self, **signals):
        return replace(self, signals=self.signals.with_columns(**signals))


def calibrated(real, hidden, seed):
    """Calibrates on `real` and simulates `hidden`."""
    calibration = Calibration.fit(real.slates, real.signals)
    held_out = real.slates.groups.nest(calibration.probabilities(real.slates, real.signals))
    simulated = Outcomes(click(hidden.slates, hidden.signals, calibration, seed))
    return Logs(simulated, Outcomes(real.slates.log.with_columns(probability=held_out)), hidden.signals, True)


def evaluate(real, hidden, seed, settings=VerdictSettings(), logs=None):  # noqa: B008
    logs, unused = logs or calibrated(real, hidden, seed), Variety(coverage=0, diversity=0)
    rankers = {
        name: Measurement(logs.simulated.measure(own), real.scores[name], unused, is_own=name not in BUILT_IN)
        for name, own in hidden.scores.items()
    }
    return Evaluation.of(logs, rankers, settings, seed)


def simulate(real, hidden, seed, settings=VerdictSettings()):  # noqa: B008
    """The summary, as in summary.json, and the simulated outcomes."""
    evaluation = evaluate(real, hidden, seed, settings)
    simulated = evaluation.estimator.simulated
    run = Run(protocol="logged", days=[], users=simulated.log["user_id"].n_unique(), agent="embedded", llm=Usage())
    return evaluation.summary(simulated.log, run).model_dump(), simulated
