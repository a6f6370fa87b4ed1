"""Trains a ranker on what came earlier, and has it score the simulated slates and the rest of the real log."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints
from llmevalrec_core.data.article_stats import ArticleStats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, LOG_COLUMNS, NO_LABELS, NO_POOL, NO_POSITIONS
from llmevalrec_core.data.timeline import HOUR, seconds
from llmevalrec_core.errors import RankerError
from llmevalrec_core.rankers import Fittable, Learner
from llmevalrec_core.rankers.builtin import RankerFactory
from llmevalrec_core.rankers.guard import checked

NEWS_CYCLE = 24 * HOUR
TIME = pl.col("time").dt.epoch("s")


@dataclass(frozen=True)
class Scores:
    """A score for each article of each pool, or else for each candidate."""

    simulated: Floats
    real: Floats
    """NaN in the impressions that the ranker cannot score, or cannot be judged on."""


@dataclass(frozen=True)
class RankerInput:
    """A log, and what a ranker may know when it meets it."""

    log: pl.DataFrame
    stats: ArticleStats

    def scored_by(self, factory: RankerFactory) -> Floats:
        if self.log.is_empty():
            return np.empty(0)
        log = self.log.select(LOG_COLUMNS).with_columns(NO_LABELS, NO_POSITIONS, *NO_POOL)
        unlabelled = Slates(log, self.stats.catalogue)
        return checked(factory(self.stats).score(unlabelled), unlabelled)

    def fit(self, factory: RankerFactory) -> None:
        """Gives the log with its labels to a ranker that can be fitted. One that also learns may start from nothing."""
        ranker = factory(self.stats)
        if isinstance(ranker, Fittable) and self.log["clicked"].list.any().any():
            ranker.fit(self._labelled)
        elif isinstance(ranker, Fittable) and not isinstance(ranker, Learner):
            raise RankerError("It has to be fitted, and --clicks holds no click from before the first slate to score.")

    def teach(self, factory: RankerFactory) -> None:
        """Gives the log with its labels to a ranker that learns."""
        if isinstance(ranker := factory(self.stats), Learner) and self.log.height:
            ranker.learn(self._labelled)

    def between(self, start: float, end: float) -> RankerInput:
        return replace(self, log=self.log.filter(TIME.is_between(start, end, closed="left")))

    @property
    def _labelled(self) -> Slates:
        return Slates(self.log.select(LOG_COLUMNS), self.stats.catalogue)


def fit_and_score(factory: RankerFactory, simulated: RankerInput, real: RankerInput, fit_share: float) -> Scores:
    """The model that scores the real log is the one that scores the slates, so its gap to real clicks carries over."""
    ranker = factory(real.stats)
    if simulated.log.is_empty() or not isinstance(ranker, Fittable | Learner):
        return Scores(simulated.scored_by(factory), real.scored_by(factory))
    labelled, asked = _labelled_logs(simulated, real), seconds(simulated.log["time"])
    trained_until = _end_of_training(seconds(real.stats.real.log["time"]), asked, fit_share)
    if isinstance(ranker, Fittable):
        labelled[0].between(-np.inf, trained_until).fit(factory)
    learnt_until = trained_until if isinstance(ranker, Fittable) else -np.inf
    judged = real.between(_start_of_judging(seconds(real.log["time"]), asked, trained_until), np.inf)
    parts: tuple[list[Floats], list[Floats]] = [], []
    for known_until, side, day in _days_in_order(simulated, judged, trained_until):
        for own in labelled:
            own.between(learnt_until, known_until).teach(factory)
        learnt_until = known_until
        parts[side].append(day.scored_by(factory))
    unjudged = Groups.of(real.log["candidates"]).sizes[: real.log.height - judged.log.height].sum()
    return Scores(np.concatenate(parts[0]), np.concatenate([np.full(unjudged, np.nan), *parts[1]]))


def fit_and_score_alone(factory: RankerFactory, real: RankerInput, fit_share: float) -> Floats:
    """Where the real log is all there is to score. A ranker that has to be fitted scores only the later part."""
    if not isinstance(factory(real.stats), Fittable | Learner):
        return real.scored_by(factory)
    later = replace(real, log=real.log.slice(int(real.log.height * fit_share), 1))
    return fit_and_score(factory, later, real, fit_share).real


def _labelled_logs(simulated: RankerInput, real: RankerInput) -> list[RankerInput]:
    """The real clicks and then, where the slates are not logged ones, the simulated clicks that follow them."""
    known, stream = real.stats.real.log, simulated.stats.real.log
    both = [RankerInput(known, real.stats), RankerInput(stream.slice(known.height), simulated.stats)]
    return [own for own in both if own.log.height] or both


def _end_of_training(known: Ints, asked: Ints, fit_share: float) -> float:
    later = known[int(len(known) * fit_share) :]
    return float(min(later.min(initial=asked.min()), asked.min()))


def _start_of_judging(times: Ints, asked: Ints, trained_until: float) -> float:
    """Just after training a ranker still knows the stories on show, which it will not by the time of the slates.

    So the real rows of the next news cycle are passed over, though never more than half of them.
    """
    later = times[times >= trained_until]
    wait = min(NEWS_CYCLE, float(np.median(asked)) - trained_until)
    return min(trained_until + wait, float(np.median(later))) if len(later) else np.inf


def _days_in_order(
    simulated: RankerInput, real: RankerInput, trained_until: float
) -> list[tuple[float, int, RankerInput]]:
    """Each day of each log, in the order of the moment up to which clicks are known as it begins."""
    days = [
        (max(trained_until, seconds(log["time"])[0] - part.stats.real.delay), side, replace(part, log=log))
        for side, part in enumerate((simulated, real))
        for log in part.log.with_columns(DAY).partition_by("day")
    ]
    return sorted(days, key=lambda day: day[0])
