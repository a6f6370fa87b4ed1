from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.signals import LogWithSignals, stats_of
from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.data.article_stats import ClickCounts
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.users.profiles import EmbeddedProfiler, profiled


def appraised(log, catalogue):
    return LogWithSignals.of(log, stats_of(log, catalogue), {})


def test_later_rows_leave_earlier_signals_as_they_were(sample, catalogue):
    earlier, later = sample.log.head(150), sample.log.slice(150)
    changed = later.with_columns(pl.col("candidates", "history").reverse()).gather_every(2)

    before, after = (appraised(pl.concat([earlier, rest]), catalogue).signals for rest in (later, changed))

    assert before.head(150 * 8).equals(after.head(150 * 8))
    assert not before.tail(8).equals(after.tail(8))


def test_exposure_means_the_same_in_a_thin_log_as_in_a_thick_one(sample, catalogue):
    thick = replace(sample.site, impressions_per_day=3000).log().log
    slates = Slates(thick.tail(1000), catalogue)

    shares = [stats_of(log, catalogue).exposure(slates, 24).mean() for log in (thick, thick.gather_every(40))]

    assert shares[1] == pytest.approx(shares[0], rel=0.15)


def test_a_click_record_is_made_as_stale_as_it_will_be_for_the_slates(sample, catalogue):
    real, slates = sample.log.head(160), Slates(sample.log.head(160), catalogue)
    record = ClickCounts(real, catalogue)

    assert record.as_stale_as_for(real).clicks(slates).sum() == record.clicks(slates).sum() > 0
    assert record.as_stale_as_for(sample.log.tail(80)).clicks(slates).sum() == 0


def test_a_users_own_clicks_do_not_shape_their_probabilities(sample, catalogue):
    own = pl.col("user_id") == sample.log["user_id"][0]
    flipped = sample.log.with_columns(
        clicked=pl.when(own).then(pl.col("clicked").list.eval(~pl.element())).otherwise("clicked")
    )

    cases = [appraised(log, catalogue) for log in (sample.log, flipped)]
    before, after = (Calibration.fit(c.slates, c.signals).probabilities(c.slates, c.signals) for c in cases)

    rows = cases[0].slates.groups.spread(sample.log.select(own).to_series().to_numpy())
    assert np.array_equal(before[rows], after[rows])
    assert not np.array_equal(before[~rows], after[~rows])


def test_without_labels_active_readers_click_more(sample, catalogue):
    case = appraised(sample.log.with_columns(pl.col("history_length") * 4), catalogue)
    nothing = case.part(pl.Series([False] * len(case.slates)))

    probabilities = Calibration.fit(nothing.slates, nothing.signals).probabilities(case.slates, case.signals)

    rates = case.slates.log.with_columns(rate=case.slates.groups.sum(probabilities)).group_by("engagement")
    assert rates.agg(pl.col("rate").mean()).sort("rate")["engagement"].to_list() == ["inactive", "neutral", "active"]


def test_interests_follow_the_history(sample, catalogue):
    def reading(subject):
        return catalogue.articles.filter(subcategory=subject)["article_id"].to_list()

    histories = [reading("football"), reading("football")[:2] + reading("weather"), []]
    log = sample.log.head(3).with_columns(history=pl.Series(histories))

    fan, changed, new = profiled(Slates(log, catalogue), EmbeddedProfiler()).iter_rows(named=True)

    assert (fan["topics"][0], changed["topics"][0]) == ("sport", "weather")
    assert fan["entities"]
    assert new["topics"] == new["entities"] == []
