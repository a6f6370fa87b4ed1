from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.data.sample import START
from llmevalrec_core.data.tables import empty_log
from llmevalrec_core.errors import RankerError
from llmevalrec_core.rankers.builtin import ignoring_stats
from llmevalrec_core.rankers.training import fit_and_score
from llmevalrec_core.settings.inputs import InputSettings
from llmevalrec_core.simulation.dataset import logged_dataset, random_dataset
from llmevalrec_core.simulation.environment import Environment

LAST_DAY = pl.col("time") >= START + timedelta(days=3)


class Spy:
    """Scores each candidate with the time of the latest impression that it was trained on."""

    def __init__(self):
        self.labelled = []

    def score(self, slates):
        assert slates.log["clicked"].null_count() == slates.log["positions"].null_count() == len(slates)
        return np.full(len(slates.articles), self.seen["time"].dt.epoch("s").max() if self.labelled else 0)

    @property
    def seen(self):
        return pl.concat(self.labelled)


class Fitted(Spy):
    def fit(self, slates):
        self.labelled.append(slates.log)


class Learning(Spy):
    def learn(self, slates):
        self.labelled.append(slates.log)


class Both(Fitted, Learning):
    pass


def ranker_inputs(sample, catalogue, real, logged):
    dataset = logged_dataset(sample.site.articles, sample.log.filter(real), sample.log.filter(logged), None, [])
    environment = Environment(replace(dataset, live=sample.log), catalogue)
    return environment.ranker_inputs(dataset.slates, dataset.real)


def times(part):
    return np.repeat(part.log["time"].dt.epoch("s").to_numpy(), 8)


@pytest.mark.parametrize("kind", [Fitted, Learning, Both])
@pytest.mark.parametrize("real", [~LAST_DAY, pl.lit(True)], ids=["earlier log", "overlapping log"])
def test_a_ranker_learns_each_row_once_and_only_from_before_what_it_scores(kind, real, sample, catalogue):
    spy, (simulated, real) = kind(), ranker_inputs(sample, catalogue, real, LAST_DAY)

    scores = fit_and_score(ignoring_stats(spy), simulated, real, 0.5)

    judged = ~np.isnan(scores.real)
    assert (scores.simulated > 0).all()
    assert (scores.simulated < times(simulated)).all()
    assert (scores.real[judged] < times(real)[judged]).all()
    assert 0.2 < judged.mean() < 0.5
    assert spy.seen["impression_id"].is_unique().all()
    assert spy.seen["impression_id"].is_in(real.log["impression_id"].implode()).all()


def test_one_fitted_model_scores_both_logs_and_is_not_judged_while_its_stories_are_on_show(sample, catalogue):
    simulated, real = ranker_inputs(sample, catalogue, ~LAST_DAY, LAST_DAY)

    scores = fit_and_score(ignoring_stats(Fitted()), simulated, real, 0.2)

    judged = ~np.isnan(scores.real)
    assert set(scores.real[judged]) == set(scores.simulated)
    assert (times(real)[judged] - scores.real[judged]).min() >= 24 * 3600


def test_a_ranker_fitted_on_everything_is_judged_on_no_real_row(sample, catalogue):
    spy, (simulated, real) = Fitted(), ranker_inputs(sample, catalogue, ~LAST_DAY, LAST_DAY)

    assert np.isnan(fit_and_score(ignoring_stats(spy), simulated, real, 1).real).all()
    assert spy.seen.height == real.log.height


def test_later_clicks_are_nothing_to_fit_on(sample, catalogue):
    with pytest.raises(RankerError, match="no click from before the first slate"):
        fit_and_score(ignoring_stats(Fitted()), *ranker_inputs(sample, catalogue, LAST_DAY, ~LAST_DAY), 0.5)


def test_with_no_real_log_a_ranker_is_fitted_on_the_simulated_days_before_the_last(sample, catalogue):
    settings = InputSettings(news="", users=5, days=3, slate_size=4)
    dataset = random_dataset(sample.site.articles, empty_log("UTC"), settings, 0, [])
    log, spy = dataset.slates.with_columns(clicked=[True, False, False, False]), Fitted()

    fit_and_score(ignoring_stats(spy), *Environment(dataset, catalogue).ranker_inputs(log, dataset.real), 0.5)

    assert spy.seen["impression_id"].equals(log.filter(~pl.col("scored"))["impression_id"])
