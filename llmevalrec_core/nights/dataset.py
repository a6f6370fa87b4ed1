"""The dataset of one night, which holds nothing from later days and only the articles that it needs."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import polars as pl

from llmevalrec_core.data.articles import articles_for
from llmevalrec_core.data.tables import DAY, IMPRESSION, article_ids, empty_log, has_pools, with_fewer_pools
from llmevalrec_core.errors import InputError
from llmevalrec_core.nights.archive import Archive, DailyLog
from llmevalrec_core.nights.dumps import Dump, Dumps, dated
from llmevalrec_core.rankers.scoring import is_file
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.simulation.dataset import (
    Dataset,
    check_articles,
    logged_dataset,
    pooled,
    random_dataset,
    traffic_of,
)
from llmevalrec_core.store.results import stored

LOOK_BACK = 2
"""Days of traffic before an impression that its articles' age and exposure draw on."""


@dataclass(frozen=True, eq=False)
class NightInputs:
    settings: NightSettings
    day: date
    skipped: Collection[date] = ()
    _notes: list[str] = field(default_factory=list, init=False)

    def dataset(self) -> Dataset:
        dataset = self._logged(self.impressions) if self.impressions else self._random()
        return replace(dataset, notes=list(dict.fromkeys([*self._notes, *dataset.notes])))

    @cached_property
    def impressions(self) -> DailyLog | None:
        return self._log(self.settings.impressions, labelled=False)

    @cached_property
    def real(self) -> pl.DataFrame:
        if clicks := self._log(self.settings.clicks, labelled=True):
            return clicks.window(self.day, self.settings.window, self.skipped)
        return empty_log(self.settings.timezone)

    def predictions_on(self, day: date) -> list[Dump]:
        return [dump for files in self._predictions if (dump := files.on(day))]

    def _logged(self, impressions: DailyLog) -> Dataset:
        shown = impressions.on(self.day)
        # Each day is sampled alone, so that its rankers' scores are looked up once for all nights.
        rows, days = self.settings.max_pool_rows, self.real.group_by(DAY, maintain_order=True)
        real_days = [with_fewer_pools(self._pooled(log, day), rows // self.settings.window) for (day,), log in days]
        logged, real = self._pooled(shown, self.day), pl.concat(real_days or [self.real])
        articles = self._archive.articles(article_ids(real, logged))
        notes = self._checked(articles) + self._checked(articles, logged, dated(impressions.dumps.pattern, self.day))
        dataset = logged_dataset(articles, real, logged, self.settings.users, notes, rows)
        if has_pools(logged) and not has_pools(shown):  # The archive's traffic knows nothing of these pools.
            return dataset
        used = article_ids(dataset.real, dataset.slates)
        return replace(dataset, articles=articles_for(used, articles), traffic=self._traffic(impressions, used))

    def _pooled(self, log: pl.DataFrame, day: date) -> pl.DataFrame:
        """One day of a log, with the pools of that day's prediction files if it has none of its own."""
        if not (dumps := self.predictions_on(day)):
            return log
        layout, shown = Layout.within(self.settings), log.select(*IMPRESSION, "candidates", "pool")
        found = stored(self.settings.store, pools_of_day, shown, dumps, layout).load()
        self._notes.extend(found.notes if day == self.day else [])
        return log.with_columns(found.pools["pool"])

    def _traffic(self, impressions: DailyLog, used: pl.Series) -> pl.DataFrame:
        """Of the night's day and of the real log's, each with the days before it."""
        asked = [self.day, *self.real.select(DAY.unique()).to_series()]
        days = sorted({day - timedelta(back) for day in asked for back in range(LOOK_BACK + 1)})
        logged = [day for day in days if day not in self.skipped and impressions.has(day)]
        parts = [impressions.on(day, "traffic") for day in logged]
        parts.append(traffic_of(self.real.filter(~DAY.is_in(logged))))
        traffic = pl.concat(parts).sort("time", maintain_order=True)
        return traffic.with_columns(pl.col("candidates").list.filter(pl.element().is_in(used.implode())))

    def _random(self) -> Dataset:
        """Slates of the day's articles or, where the dump does not tell which those are, of all in it."""
        newest, published = self._archive.newest(), pl.col("published").dt.date()
        pool = newest.filter(published == self.day)
        if pool.height < self.settings.made_slate_size:
            pool = newest.filter(published.is_null() | (published <= self.day))
        # A random dataset starts on the day after the last that it knows of.
        eve = datetime.combine(self.day - timedelta(1), time(), ZoneInfo(self.settings.timezone))
        settings = self.settings.model_copy(update={"days": 1})
        pool = pool.with_columns(published=eve)
        dataset = random_dataset(pool, self.real, settings, settings.seed, [], night=self.day.toordinal())
        articles = self._archive.articles(dataset.articles["article_id"])
        notes = [*self._checked(articles), *dataset.notes]
        return replace(dataset, articles=articles_for(dataset.articles["article_id"], articles), notes=notes)

    def _checked(self, articles: pl.DataFrame, log: pl.DataFrame | None = None, path: str = "") -> list[str]:
        news = dated(self.settings.news, self.day) + (" or earlier dumps" if self._archive.news.are_daily else "")
        return check_articles(self.real if log is None else log, path or str(self.settings.clicks), articles, news)

    def _log(self, pattern: str | None, *, labelled: bool) -> DailyLog | None:
        layout = Layout.within(self.settings)
        return DailyLog(self.settings.store, Dumps(pattern), layout, labelled, self._notes) if pattern else None

    @cached_property
    def _predictions(self) -> list[Dumps]:
        return [Dumps(spec.source) for spec in self.settings.rankers if is_file(spec)]

    @cached_property
    def _archive(self) -> Archive:
        settings = self.settings
        return Archive(settings.store, Dumps(settings.news), Layout.within(settings), self.day, self._notes)


@dataclass(frozen=True)
class DayPools:
    pools: pl.DataFrame
    notes: list[str]


def pools_of_day(log: pl.DataFrame, predictions: list[Dump], layout: Layout) -> DayPools:
    log, _, notes = pooled(log, None, [dump.path for dump in predictions], layout)
    return DayPools(log.select("pool"), notes)


def with_traffic[S: NightSettings](settings: S, day: date) -> S:
    """Without --impressions, a --clicks log with pools is itself the traffic. Prediction files mean the same."""
    if settings.impressions or not settings.clicks:
        return settings
    clicks = DailyLog(settings.store, Dumps(settings.clicks), Layout.within(settings), labelled=True)
    is_traffic = any(map(is_file, settings.rankers))
    with suppress(InputError):  # A night reports a bad dump when it gets to it.
        is_traffic = is_traffic or has_pools(clicks.window(day + timedelta(1), 1))
    return settings.model_copy(update={"impressions": settings.clicks}) if is_traffic else settings
