from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from llmevalrec_core.errors import InputError
from llmevalrec_core.gues.clicks import agreement
from llmevalrec_core.gues.split import HELD_OUT, deal, is_searched, without_seen
from llmevalrec_core.settings.optimize import SearchSettings
from llmevalrec_core.simulation.dataset import logged_dataset


def test_agreement_matches_scikit_learn():
    real = [[True, False, False, True, False], [False, True, False], [True, False]]
    grades = [[7.0, 7.0, 7.0, 2.0, 3.0], [9.0, 1.0, 1.0], None]
    figures = agreement(pl.DataFrame({"clicked": real}), grades)

    scorers = metrics.accuracy_score, metrics.precision_score, metrics.recall_score, metrics.f1_score
    for row in (0, 1):
        clicked = np.array(grades[row]) == max(grades[row])
        expected = [*(score(real[row], clicked) for score in scorers), metrics.roc_auc_score(real[row], grades[row])]
        assert figures.row(row) == pytest.approx(expected)
    assert figures.row(2) == (None,) * 5


def test_no_seed_or_window_tests_on_a_user_that_any_search_saw(sample):
    windows = [sample.log.head(200), sample.log.tail(200), sample.log]
    cases = pl.concat(deal(log, SearchSettings(seed=seed)) for seed, log in enumerate(windows))

    assert cases.group_by("user_id").agg((pl.col("block") == HELD_OUT).n_unique())["block"].max() == 1


def test_blocks_double_and_a_sample_spreads_over_users(sample):
    cases = deal(sample.log, SearchSettings(block=10, sample=50))

    assert cases["block"].value_counts().sort("block").rows() == [(HELD_OUT, 50), (0, 10), (1, 10), (2, 20), (3, 10)]
    assert cases.filter(pl.col("block").is_in([0, 1]))["user_id"].n_unique() == 20
    assert cases["clicked"].list.any().all()


def test_too_few_users_are_refused(sample):
    with pytest.raises(InputError, match="Too few real clicks"):
        deal(sample.log.head(15), SearchSettings())


def test_calibration_loses_the_seen_labels_and_gets_later_ones_of_all_users(sample):
    dataset = logged_dataset(sample.site.articles, sample.log, sample.log, None, [])
    seen = deal(sample.log.head(100), SearchSettings()).filter(pl.col("block") != HELD_OUT)
    left = without_seen(dataset, seen["time"].max())

    assert not set(left.real["impression_id"]) & set(seen["impression_id"])
    assert left.real.filter(~is_searched(left.real)).equals(dataset.real.filter(~is_searched(dataset.real)))
    assert left.real.tail(40).equals(dataset.real.tail(40))
    assert left.slates.equals(dataset.slates)
    assert left.notes[0].startswith(f"{dataset.real.height - left.real.height} real impressions are left out")
    assert without_seen(dataset, sample.log["time"].min() - timedelta(days=7)) is dataset


def test_validation_hides_no_label_that_the_search_saw(sample):
    dataset = logged_dataset(sample.site.articles, sample.log.head(160), sample.log.tail(160), None, [])
    left = without_seen(replace(dataset, live=sample.log), sample.log["time"].max())

    assert left.slates.height
    assert not is_searched(left.slates).any()
