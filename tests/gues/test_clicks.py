from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from llmevalrec_core.errors import InputError
from llmevalrec_core.gues.clicks import agreement
from llmevalrec_core.gues.split import HELD_OUT, is_searched, split_cases, was_seen
from llmevalrec_core.settings.optimize import SearchSettings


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
    cases = pl.concat(split_cases(log, SearchSettings(seed=seed)) for seed, log in enumerate(windows))

    assert cases.group_by("user_id").agg((pl.col("block") == HELD_OUT).n_unique())["block"].max() == 1


def test_blocks_double_and_a_sample_spreads_over_users(sample):
    cases = split_cases(sample.log, SearchSettings(block=10, sample=50))

    assert cases["block"].value_counts().sort("block").rows() == [(HELD_OUT, 50), (0, 10), (1, 10), (2, 20), (3, 10)]
    assert cases.filter(pl.col("block").is_in([0, 1]))["user_id"].n_unique() == 20
    assert cases["clicked"].list.any().all()


def test_too_few_users_are_refused(sample):
    with pytest.raises(InputError, match="Too few real clicks"):
        split_cases(sample.log.head(15), SearchSettings())


def test_the_labels_that_a_search_saw_are_known_and_later_ones_of_all_users_are_not(sample):
    log, searched = sample.log, split_cases(sample.log.head(100), SearchSettings()).filter(pl.col("block") != HELD_OUT)
    seen = was_seen(log, searched["time"].max())

    assert set(searched["impression_id"]) <= set(log.filter(seen)["impression_id"])
    assert not (seen & ~is_searched(log)).any()
    assert not seen.tail(40).any()
    assert not was_seen(log, log["time"].min() - timedelta(days=7)).any()
