"""A study with its articles annotated: what agents and rankers are set to work in."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.past import ClickRecord, Past
from llmevalrec_core.rankers.exams import Exam
from llmevalrec_core.simulation.study import Study


@dataclass(frozen=True, eq=False)
class World:
    study: Study
    catalogue: Catalogue

    @cached_property
    def real_past(self) -> Past:
        """The past of the real log."""
        real, live = (ClickRecord(log, self.catalogue) for log in (self.study.real, self.study.live))
        return Past(self.catalogue, self.study.traffic, real, live)

    @cached_property
    def simulated_past(self) -> Past:
        """The past of the simulated slates. Random ones have no real traffic, and their articles are reissued."""
        if self.study.is_logged:
            return self.real_past
        reissued = self.catalogue.articles.update(self.study.schedule, on="article_id")
        return replace(self.real_past, catalogue=Catalogue(reissued), traffic=self.study.traffic.clear())

    def exams(self, simulated: pl.DataFrame, real: pl.DataFrame) -> tuple[Exam, Exam]:
        """What a ranker is to score: the simulated log's scored impressions, and the real log."""
        scored, past = simulated.filter("scored"), self.real_past
        if self.study.is_logged:
            stale = replace(past, real=past.real.as_stale_as_for(scored), live=past.live.as_stale_as_for(scored))
            return Exam(scored, past), Exam(real, stale)
        return Exam(scored, self.past_with(simulated)), Exam(real, past)

    def past_with(self, *simulated: pl.DataFrame) -> Past:
        """No real reader saw random or served slates, so the simulated clicks are the production stream."""
        real = self.study.real
        clicks = ClickRecord(pl.concat([real, *(log.select(real.columns) for log in simulated)]), self.catalogue)
        return replace(self.simulated_past, real=clicks, live=clicks)
