from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.arrays import flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.ab_test import Experiment
from llmevalrec_core.evaluation.arms import AUCGap
from llmevalrec_core.settings.inputs import InputSettings
from llmevalrec_core.settings.scenario import PoolSettings, Scenario
from llmevalrec_core.settings.simulate import PageSettings
from llmevalrec_core.simulation.dataset import random_dataset
from llmevalrec_core.simulation.page import shown, with_activity
from llmevalrec_core.simulation.slates import unread

PAGE = PageSettings(slate_size=4, base_ctr=0.1, position_bias=1)


@pytest.fixture(scope="module")
def dataset(sample):
    settings = InputSettings(news="", users=100, days=4, slate_size=4)
    pool = PoolSettings(candidates=12, category_share=0.25, articles_per_day=25)
    return random_dataset(sample.site.articles, sample.log, settings, 0, [], Scenario(pool=pool))


@pytest.fixture(scope="module")
def pools(dataset, catalogue):
    return Slates(with_activity(dataset.slates), catalogue)


@pytest.fixture(scope="module")
def liking(pools):
    return np.exp(2 * pools.uniform("liking", 0))


def test_candidates_are_fresh_and_varied(dataset):
    items = dataset.slates.select("impression_id", "time", article_id="candidates").explode("article_id")
    items = items.join(dataset.schedule, on="article_id").join(dataset.articles.drop("published"), on="article_id")
    ages = items["time"] - items["published"]

    assert items.height == 100 * 4 * 12
    assert timedelta(0) < ages.min() < timedelta(days=1) < ages.max() < timedelta(days=2)
    assert items.group_by("impression_id", "category").len()["len"].quantile(0.99) <= 3
    assert dataset.schedule["published"].value_counts()["count"].to_list() == [25] * 5


def test_what_was_read_is_not_offered_and_who_has_read_it_all_stays_away():
    log = pl.DataFrame({"history": [["b"], ["a", "b"], []], "candidates": [["c", "b", "a"], ["a"], ["a"]]})

    assert unread(log).rows() == [(["b"], ["c", "a"]), ([], ["a"])]


def test_random_slates_get_the_base_rate_and_the_best_get_the_ceiling(pools, liking):
    random, best = (shown(pools, liking, scores, PAGE, 0) for scores in (pools.uniform("any", 0), liking))

    assert flat(random["probability"]).mean() == pytest.approx(0.1, abs=0.005)
    assert best["probability"].list.mean().to_numpy() == pytest.approx(best["ceiling"].to_numpy())
    assert flat(best["clicked"]).mean() == pytest.approx(best["ceiling"].mean(), abs=0.03)
    assert best["clicked"].list.any().mean() > random["clicked"].list.any().mean()


def test_attention_falls_with_position_as_set(pools):
    flat_liking = np.ones(len(pools.articles))

    first = np.array(shown(pools, flat_liking, flat_liking, PAGE, 0)["probability"][0])

    assert first / first[0] == pytest.approx([1, 1 / 2, 1 / 3, 1 / 4])


def test_an_article_clicked_in_one_arm_is_clicked_in_any_that_makes_it_likelier(pools, liking):
    first, second = (
        shown(pools, liking, pools.uniform(name, 0), PAGE, 0).explode("candidates", "probability", "clicked")
        for name in "ab"
    )

    both = first.join(second, on=["impression_id", "candidates"])
    likelier = both.filter("clicked", pl.col("probability_right") >= pl.col("probability"))
    assert likelier.height > 5
    assert likelier["clicked_right"].all()


def test_a_better_order_of_the_same_articles_gains_only_as_far_as_position_matters(pools, liking):
    on_page = 100 * (pools.groups.place < 4)
    logs = {name: shown(pools, liking, on_page + sign * liking, PAGE, 0) for name, sign in [("up", -1), ("down", 1)]}

    row = Experiment(logs, PAGE, 0).compare("down", "up")

    lifts = [point.value for point in row.by_position_bias]
    assert lifts[0] == pytest.approx(0)
    assert lifts == sorted(lifts)
    assert row.value == pytest.approx(
        flat(logs["down"]["probability"]).sum() / flat(logs["up"]["probability"]).sum() - 1
    )
    assert row.verdict == "better"


def test_equal_rankers_seldom_get_a_verdict(pools, liking):
    logs = [shown(pools, liking, pools.uniform("ranker", seed), PAGE, 0) for seed in range(41)]

    pairs = (Experiment({"a": logs[seed], "b": logs[seed + 1]}, PAGE, seed) for seed in range(40))

    assert sum(pair.compare("b", "a").verdict != "undecided" for pair in pairs) <= 4


@pytest.mark.parametrize(
    ("expected", "observed", "lift", "discredited"),
    [(0.02, -0.05, 0.1, True), (0.1, 0.05, 0.1, False), (0.02, 0.01, 0.1, False), (0.02, -0.05, -0.1, False)],
)
def test_only_a_win_that_is_overrated_and_not_borne_out_is_discredited(expected, observed, lift, discredited):
    assert AUCGap(expected, observed, 0.01, 0.01).discredits(lift) is discredited
