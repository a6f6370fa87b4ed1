import numpy as np
import polars as pl
import pytest

from llmevalrec_core.evaluation.intervals import Resampler, interval, verdict


@pytest.mark.parametrize("users", [50, 5000])
def test_repeating_a_users_impressions_adds_no_certainty(users):
    values = np.random.default_rng(0).normal(size=(users, 1))
    ids = pl.Series(np.arange(users)).cast(pl.String)

    once = Resampler(ids, 0).mean(values)
    repeated = Resampler(pl.concat([ids] * 9), 0).mean(np.tile(values, (9, 1)))

    assert repeated.error == pytest.approx(once.error)
    assert once.error[0] == pytest.approx(values.std() / users**0.5, rel=0.1)
    assert once.margin(comparisons=10) > 1.35 * once.margin()


def test_one_user_decides_nothing():
    mean = Resampler(pl.Series(["a"] * 3), 0).mean(np.array([[0.4], [0.4], [np.nan]]))

    figure = interval(mean.value[0], mean.margin()[0], lowest=-1)

    assert figure.model_dump() == {"value": 0.4, "low": -1, "high": 1}
    assert verdict(figure.low, figure.high) == "undecided"


def test_score_counts_what_it_skips_and_pairs_its_comparisons(cli, site, sample):
    pl.read_csv("good.csv").with_columns(pl.col("score") * 3).write_csv("same.csv")

    summary = cli("score --json --clicks clicks.csv --ranker good=good.csv same=same.csv poor=poor.csv").summary

    same, poor = summary["comparisons"]
    assert (same["low"], same["high"], same["verdict"], poor["verdict"]) == (0, 0, "undecided", "worse")
    without = (~sample.log.head(160)["clicked"].list.any()).sum()
    assert summary["impressions"] == {"scored": 160 - without, "skipped": {"no click": without}}
