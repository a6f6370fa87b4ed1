"""A dataset with its articles annotated: what agents and rankers are set to work in."""

from dataclasses import dataclass, replace

import polars as pl

from llmevalrec_core.caching import locked_cached_property
from llmevalrec_core.data.article_stats import ArticleStats, ClickCounts
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.tables import as_pools
from llmevalrec_core.rankers.training import RankerInput
from llmevalrec_core.simulation.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Environment:
    dataset: Dataset
    catalogue: Catalogue

    @locked_cached_property
    def real_stats(self) -> ArticleStats:
        """The past of the real log."""
        real, live = (ClickCounts(log, self.catalogue) for log in (self.dataset.real, self.dataset.live))
        return ArticleStats(self.catalogue, self.dataset.traffic, real, live)

    @locked_cached_property
    def simulated_stats(self) -> ArticleStats:
        """The past of the simulated slates. Random ones have no real traffic, and their articles are reissued."""
        if self.dataset.is_logged:
            return self.real_stats
        reissued = self.catalogue.articles.update(self.dataset.schedule, on="article_id")
        return replace(self.real_stats, catalogue=Catalogue(reissued), traffic=self.dataset.traffic.clear())

    @locked_cached_property
    def stale_stats(self) -> ArticleStats:
        """The past of the real log, with its clicks known no sooner than they are for the slates to score."""
        stats, scored = self.real_stats, self.dataset.slates.filter("scored")
        return replace(stats, real=stats.real.as_stale_as_for(scored), live=stats.live.as_stale_as_for(scored))

    def ranker_inputs(self, simulated: pl.DataFrame, real: pl.DataFrame) -> tuple[RankerInput, RankerInput]:
        """What a ranker is to score: the pools of the simulated log's scored impressions, and of the real log."""
        scored, real, stats = as_pools(simulated.filter("scored")), as_pools(real), self.real_stats
        if self.dataset.is_logged:
            return RankerInput(scored, stats), RankerInput(real, self.stale_stats)
        return RankerInput(scored, self.stats_with(simulated)), RankerInput(real, stats)

    def stats_with(self, *simulated: pl.DataFrame) -> ArticleStats:
        """No real reader saw random or served slates, so the simulated clicks are the production stream."""
        real = self.dataset.real
        clicks = ClickCounts(pl.concat([real, *(log.select(real.columns) for log in simulated)]), self.catalogue)
        return replace(self.simulated_stats, real=clicks, live=clicks)
