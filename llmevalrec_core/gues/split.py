"""Which real impressions a search may learn from, and which its winner is tested on.

Users are split by a hash of their id alone. No seed, window or earlier search moves a user across, so no search
ever sees a user that a winner is tested on.
"""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from llmevalrec_core.data.histories import with_histories
from llmevalrec_core.data.tables import HAS_BOTH_LABELS, LOG_ORDER, clicks_of
from llmevalrec_core.errors import InputError
from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.randomness import bucket, keys, mix
from llmevalrec_core.settings.optimize import CaseSettings, SearchSettings
from llmevalrec_core.simulation.dataset import Dataset, check_articles, logged_dataset

HELD_OUT = -1
"""The block that the winner is tested on."""
SLACK = timedelta(days=1)
"""The same log, read in another time zone, moves by less than this."""


def is_searched(log: pl.DataFrame) -> pl.Series:
    return pl.Series(bucket(log["user_id"], 2, "search") == 0)


def was_seen(log: pl.DataFrame, seen_until: datetime | None) -> pl.Series:
    """The impressions whose labels searches up to that time may have seen, even as history."""
    if seen_until is None:
        return pl.repeat(False, log.height, eager=True)
    return is_searched(log) & (log["time"].dt.convert_time_zone("UTC") <= seen_until + SLACK)


def search_dataset(articles: pl.DataFrame, real: pl.DataFrame, settings: CaseSettings) -> Dataset:
    """Its real log is from `split_cases`, and it has no slates to simulate."""
    notes = check_articles(real, settings.clicks, articles, settings.news)
    cases = split_cases(real, settings)
    return logged_dataset(articles, cases, cases.clear(), None, notes)


def split_cases(real: pl.DataFrame, settings: SearchSettings) -> pl.DataFrame:
    """The impressions that a search uses, each with its `block`."""
    usable = real.filter(HAS_BOTH_LABELS)
    searched = is_searched(usable)
    learn, test = (_spread_over_users(usable.filter(side), settings) for side in (searched, ~searched))
    users = [side["user_id"].n_unique() for side in (learn, test)]
    if min(users) < MIN_REAL_USERS:
        raise InputError(
            f"Too few real clicks: {users[0]} users with a click to search on and {users[1]} to test on, "
            f"where each side needs {MIN_REAL_USERS}."
        )
    # Block 0 has `block` impressions, and each further one as many as all before it.
    blocks = np.frexp(np.arange(learn.height) // settings.block)[1]
    cases = pl.concat([learn.with_columns(block=blocks), test.with_columns(block=pl.lit(HELD_OUT, pl.Int32))])
    return with_histories(cases.sort(LOG_ORDER), clicks_of(real))


def _spread_over_users(log: pl.DataFrame, settings: SearchSettings) -> pl.DataFrame:
    """Everyone's newest impression comes before anyone's second newest."""
    recency = pl.int_range(pl.len()).reverse().over("user_id")
    return log.sort(recency, pl.Series(mix("deal", settings.seed, keys(log["user_id"])))).head(settings.sample)
