"""All that a run is about, read and checked before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from llmevalrec_core.arrays import flat
from llmevalrec_core.data.articles import articles_for, read_articles
from llmevalrec_core.data.files import fingerprint, history_path
from llmevalrec_core.data.histories import with_histories
from llmevalrec_core.data.logs import read_clicks, read_log
from llmevalrec_core.data.predictions import read_predictions, with_pools
from llmevalrec_core.data.tables import (
    DAY,
    IMPRESSION,
    LOG_ORDER,
    NO_LABELS,
    POOL,
    among,
    article_ids,
    clicks_of,
    empty_log,
    has_pools,
    with_fewer_pools,
)
from llmevalrec_core.data.timeline import HOUR, seconds
from llmevalrec_core.errors import InputError
from llmevalrec_core.randomness import keys, mix
from llmevalrec_core.settings.inputs import MAX_POOL_ROWS, InputSettings, Layout
from llmevalrec_core.settings.scenario import Scenario
from llmevalrec_core.simulation.slates import candidate_pools, pool_schedule, random_slates, schedule
from llmevalrec_core.store import Store
from llmevalrec_core.users.synthetic import readers_from_catalogue, readers_from_personas

DEFAULT_READERS = 1000
TRAFFIC_PER_MINUTE = 20
"""Exposure is a share, so a sample of the traffic gives it. Taking each minute's first looks no way ahead."""
MAX_UNKNOWN = 0.05
PADDING = ["0", "-1", "N0", "PAD", "pad", "<PAD>", "<pad>"]
PLAIN = Scenario()
FEWER_POOLS = (
    "The lift in clicks is that of {:,} of the {:,} impressions. The rest have no pool, or exceed --max-pool-rows."
)


@dataclass(frozen=True)
class Dataset:
    articles: pl.DataFrame
    """A row for every article in the other tables."""
    real: pl.DataFrame
    """The labelled log that the agent is calibrated on. It may be empty."""
    slates: pl.DataFrame
    """The log to simulate, with the flags `scored` and `remembers` (its reader's simulated clicks)."""
    traffic: pl.DataFrame
    """Real slates, for articles' age and exposure: `time` and `candidates`."""
    live: pl.DataFrame
    """The click stream that recent-click rankers follow. It is `real`, unless labels are being hidden."""
    schedule: pl.DataFrame
    """With random slates, when each article comes out in simulated time. Otherwise empty."""
    notes: list[str] = field(default_factory=list)
    daily_requests: float = 0
    """Impressions a day in the production ranker's log, before a panel is drawn."""

    @cached_property
    def clicks_are_traffic(self) -> bool:
        """Whether the slates are impressions of a real log with pools, which is then read and scored only once."""
        return has_pools(self.real) and among(self.slates, self.real).all()

    @property
    def is_logged(self) -> bool:
        """Whether the slates are the production ranker's, and so like those of the real log."""
        return self.schedule.is_empty()

    @property
    def days(self) -> list[date]:
        return self.slates.select(DAY).to_series().unique().sort().to_list()

    @property
    def remembers(self) -> bool:
        """Whether a day's slates depend on the simulated clicks before it."""
        return self.slates["remembers"].any()


def inputs_fingerprint(news: str, *logs: str | None) -> str:
    return fingerprint(news, *(path for log in logs if log for path in (log, history_path(log))))


def read_dataset(
    settings: InputSettings, seed: int, scenario: Scenario = PLAIN, predictions: Sequence[str] = ()
) -> Dataset:
    """`predictions` are the paths of the rankers' files, which give the pools where the logs have none."""
    articles, real, logged = read_inputs(settings)
    real, logged, notes = pooled(real, logged, predictions, settings)
    return dataset_of(articles, real, logged, settings, seed, scenario, notes)


def pooled(
    real: pl.DataFrame, logged: pl.DataFrame | None, predictions: Sequence[str], layout: Layout
) -> tuple[pl.DataFrame, pl.DataFrame | None, list[str]]:
    """Both logs with the pools of these prediction files, and notes on the files' rows that neither log can use."""
    files = [read_predictions(path, layout) for path in dict.fromkeys(predictions)]
    real, logged = with_pools(real, files, rival=logged), None if logged is None else with_pools(logged, files)
    logs = [real] if logged is None else [real, logged]
    return real, logged, [note for file in files for note in file.left_out(*logs)]


def read_inputs(settings: InputSettings) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame | None]:
    """The articles, the real log, and the logged slates if there are any."""
    articles = read_articles(settings.news, settings)
    real = read_clicks(settings.clicks, settings) if settings.clicks else empty_log(settings.timezone)
    refuse_padding(real, str(settings.clicks), articles)
    return articles, real, read_log(settings.impressions, settings) if settings.impressions else None


def dataset_of(
    articles: pl.DataFrame,
    real: pl.DataFrame,
    logged: pl.DataFrame | None,
    settings: InputSettings,
    seed: int,
    scenario: Scenario = PLAIN,
    notes: Sequence[str] = (),
) -> Dataset:
    notes = [*notes, *check_articles(real, str(settings.clicks), articles, settings.news)]
    if logged is None and scenario == PLAIN and has_pools(real):
        return logged_dataset(articles, real, real, settings.users, notes, settings.max_pool_rows)
    if logged is None:
        return random_dataset(articles, real, settings, seed, notes, scenario)
    notes += check_articles(logged, str(settings.impressions), articles, settings.news)
    return logged_dataset(articles, real, logged, settings.users, list(dict.fromkeys(notes)), settings.max_pool_rows)


def logged_dataset(
    articles: pl.DataFrame,
    real: pl.DataFrame,
    logged: pl.DataFrame,
    users: int | None,
    notes: list[str],
    pool_rows: int = MAX_POOL_ROWS,
) -> Dataset:
    """The production ranker's impressions, without their labels: the paper's REAL-SimE2E protocol."""
    clicks = clicks_of(real)
    real, traffic = with_histories(real, clicks), traffic_of(real, logged)
    slates = logged if users is None else logged.join(panel(logged, users), on="user_id", maintain_order="left")
    unlogged = slates["history"].is_null()
    remembers = (pl.col("history_length") == 0) & unlogged
    slates = with_histories(slates, clicks).with_columns(NO_LABELS, scored=True, remembers=remembers)
    real, slates = with_fewer_pools(real, pool_rows), with_fewer_pools(slates, pool_rows)
    if 0 < (kept := slates["pool"].count()) < slates.height:
        notes = [*notes, FEWER_POOLS.format(kept, slates.height)]
    no_schedule = articles.select("article_id", "published").clear()
    used = articles_for(article_ids(real, slates, traffic), articles)
    days = max(np.ptp(seconds(logged["time"])) / (24 * HOUR), 1) if logged.height else 1
    return Dataset(used, real, slates, traffic, real, no_schedule, notes, float(logged.height / days))


def random_dataset(
    articles: pl.DataFrame,
    real: pl.DataFrame,
    settings: InputSettings,
    seed: int,
    notes: list[str],
    scenario: Scenario = PLAIN,
    night: int = 0,
) -> Dataset:
    """Random slates or pools of candidates in the days after the real log, for its users and synthetic ones.

    Each `night` has the same readers, and slates of its own.
    """
    real, wanted = with_histories(real, clicks_of(real)), settings.users or DEFAULT_READERS
    latest = real.unique("user_id", keep="last").select("user_id", "history", "history_length")
    readers = latest.join(panel(real, 0 if scenario.synthetic else wanted), on="user_id")
    if lacking := wanted - readers.height:
        readers = pl.concat([readers, readers_from_catalogue(articles, lacking, seed)])
        notes = [*notes, f"{lacking:,} of the {wanted:,} readers are synthetic, built from the catalogue."]
    known = pl.concat([real["time"], articles["published"]]).drop_nulls()
    last_day = known.sort()[-1].date() if len(known) else datetime(2023, 12, 31).date()
    start = datetime.combine(last_day + timedelta(days=1), time(), ZoneInfo(settings.timezone))
    if scenario.pool:
        scheduled = pool_schedule(articles, start, settings.days, settings.made_slate_size, scenario.pool)
        slates = candidate_pools(readers, scheduled, articles, scenario.pool, seed)
    else:
        scheduled = schedule(articles, start, settings.days, settings.made_slate_size)
        slates = random_slates(readers, scheduled, settings.made_slate_size, seed, night=night)
    slates = slates.with_columns(scored=DAY.eq(DAY.max()), remembers=True)
    used = articles_for(article_ids(real, slates), articles)
    return Dataset(used, real, slates, traffic_of(real), real, scheduled, notes)


def with_personas(dataset: Dataset, personas: pl.DataFrame, embedder: str, store: Store, seed: int) -> Dataset:
    """Gives the readers of an all-synthetic dataset the histories of these personas."""
    users = dataset.slates["user_id"].unique().sort()
    readers = readers_from_personas(users, personas, dataset.articles, embedder, store, seed)
    notes = [note.replace("the catalogue", f"{personas.head(len(users)).height:,} personas") for note in dataset.notes]
    return replace(dataset, slates=dataset.slates.update(readers, on="user_id"), notes=notes)


def panel(log: pl.DataFrame, size: int) -> pl.DataFrame:
    """The users with the lowest hashes, so that the same ones are chosen night after night."""
    users = log.select(pl.col("user_id").unique())
    return users.sort(pl.Series(mix("panel", keys(users["user_id"])))).head(size)


def traffic_of(*logs: pl.DataFrame) -> pl.DataFrame:
    """Of pools where they are known, so that an article which production never shows has an age too."""
    pooled = (log.drop_nulls("pool") if has_pools(log) else log for log in logs)
    shown = pl.concat(log.select(*IMPRESSION, candidates=POOL) for log in pooled)
    rows = shown.select(IMPRESSION).with_row_index().unique(IMPRESSION).sort(LOG_ORDER)
    early = pl.int_range(pl.len()).over(pl.col("time").dt.epoch("s") // 60) < TRAFFIC_PER_MINUTE
    return shown.select("time", "candidates")[rows.filter(early)["index"]]


def refuse_padding(log: pl.DataFrame, path: str, articles: pl.DataFrame) -> None:
    """Only the catalogue can tell the 0 that fills a list from an article with that id."""
    fillers = sorted(set(PADDING).difference(articles["article_id"].filter(articles["title"] != "")))
    for name in ("candidates", "pool", "history"):
        if flat(log[name]).is_in(fillers).any():
            items = log.select("impression_id", name).explode(name)
            impression, filler = items.filter(pl.col(name).is_in(fillers)).row(0)
            raise InputError(
                f"{path}, impression {impression}: {name} holds {filler!r}, which is no article and looks like "
                "padding. Export the lists without it, each at its own length."
            )


def check_articles(log: pl.DataFrame, path: str, articles: pl.DataFrame, news: str) -> list[str]:
    """Notes on the articles of `log` that are unknown. Too many mean that the files do not belong together."""
    refuse_padding(log, path, articles)
    unknown = ~pl.col("article_id").is_in(articles["article_id"].implode())
    shown = log.lazy().select("impression_id", article_id=POOL).explode("article_id")
    missing = shown.filter(unknown).collect()
    distinct, share = (
        missing["article_id"].n_unique(),
        missing.height / max(log.select(POOL.list.len().sum()).item(), 1),
    )
    if share > (MAX_UNKNOWN if distinct > 5 else 0.5):
        impression, article = missing.row(0)
        raise InputError(
            f"{path}, impression {impression}: article {article} is not in {news}, nor are {share:.0%} of all "
            "candidates. Is the news file from another edition, split or day?"
        )
    unread = flat(log["history"]).unique().to_frame("article_id").filter(unknown).height
    notes = {
        f"{distinct:,} articles shown in {path} are not in {news}; they stay in their slates, with no text.": distinct,
        f"{unread:,} articles in the histories of {path} are not in {news}.": unread,
    }
    return [note for note, count in notes.items() if count]
