"""Trains a ranker on what came earlier, and has it score the simulated slates and the rest of the real log."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints
from llmevalrec_core.data.past import Past
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, LOG_COLUMNS, NO_LABELS, NO_POSITIONS
from llmevalrec_core.data.timeline import HOUR, seconds
from llmevalrec_core.errors import RankerError
from llmevalrec_core.rankers import Fittable, Learner
from llmevalrec_core.rankers.builtin import Entrant
from llmevalrec_core.rankers.guard import checked

NEWS_CYCLE = 24 * HOUR
TIME = pl.col("time").dt.epoch("s")


@dataclass(frozen=True)
class Scores:
    """A score per candidate."""

    simulated: Floats
    real: Floats
    """NaN in the impressions that the ranker cannot score, or cannot be judged on."""


@dataclass(frozen=True)
class Exam:
    """A log, and what a ranker may know when it meets it."""

    log: pl.DataFrame
    past: Past

    def given_to(self, entrant: Entrant) -> Floats:
        if self.log.is_empty():
            return np.empty(0)
        unlabelled = Slates(self.log.select(LOG_COLUMNS).with_columns(NO_LABELS, NO_POSITIONS), self.past.catalogue)
        return checked(entrant(self.past).score(unlabelled), unlabelled)

    def fit(self, entrant: Entrant) -> None:
        """Gives the log with its labels to a ranker that can be fitted. One that also learns may start from nothing."""
        ranker = entrant(self.past)
        if isinstance(ranker, Fittable) and self.log["clicked"].list.any().any():
            ranker.fit(self._labelled)
        elif isinstance(ranker, Fittable) and not isinstance(ranker, Learner):
            raise RankerError("It has to be fitted, and --clicks holds no click from before the first slate to score.")

    def teach(self, entrant: Entrant) -> None:
        """Gives the log with its labels to a ranker that learns."""
        if isinstance(ranker := entrant(self.past), Learner) and self.log.height:
            ranker.learn(self._labelled)

    def between(self, start: float, end: float) -> Exam:
        return replace(self, log=self.log.filter(TIME.is_between(start, end, closed="left")))

    @property
    def _labelled(self) -> Slates:
        return Slates(self.log.select(LOG_COLUMNS), self.past.catalogue)


def examine(entrant: Entrant, simulated: Exam, real: Exam, fit_share: float) -> Scores:
    """The model that scores the real log is the one that scores the slates, so its gap to real clicks carries over."""
    ranker = entrant(real.past)
    if simulated.log.is_empty() or not isinstance(ranker, Fittable | Learner):
        return Scores(simulated.given_to(entrant), real.given_to(entrant))
    lessons, asked = _lessons(simulated, real), seconds(simulated.log["time"])
    trained_until = _end_of_training(seconds(real.past.real.log["time"]), asked, fit_share)
    if isinstance(ranker, Fittable):
        lessons[0].between(-np.inf, trained_until).fit(entrant)
    learnt_until = trained_until if isinstance(ranker, Fittable) else -np.inf
    judged = real.between(_start_of_judging(seconds(real.log["time"]), asked, trained_until), np.inf)
    parts: tuple[list[Floats], list[Floats]] = [], []
    for known_until, side, day in _timetable(simulated, judged, trained_until):
        for lesson in lessons:
            lesson.between(learnt_until, known_until).teach(entrant)
        learnt_until = known_until
        parts[side].append(day.given_to(entrant))
    unjudged = Groups.of(real.log["candidates"]).sizes[: real.log.height - judged.log.height].sum()
    return Scores(np.concatenate(parts[0]), np.concatenate([np.full(unjudged, np.nan), *parts[1]]))


def _lessons(simulated: Exam, real: Exam) -> list[Exam]:
    """The real clicks and then, where the slates are not logged ones, the simulated clicks that follow them."""
    known, stream = real.past.real.log, simulated.past.real.log
    both = [Exam(known, real.past), Exam(stream.slice(known.height), simulated.past)]
    return [lesson for lesson in both if lesson.log.height] or both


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


def _timetable(simulated: Exam, real: Exam, trained_until: float) -> list[tuple[float, int, Exam]]:
    """Each day of each log, in the order of the moment up to which clicks are known as it begins."""
    days = [
        (max(trained_until, seconds(log["time"])[0] - exam.past.real.delay), side, replace(exam, log=log))
        for side, exam in enumerate((simulated, real))
        for log in exam.log.with_columns(DAY).partition_by("day")
    ]
    return sorted(days, key=lambda day: day[0])
