"""The lift in clicks, on a made-up widget whose true click probabilities are known."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

from benchmarks.signals import LogWithSignals, stats_of
from benchmarks.widgets import Source, Widget
from llmevalrec_core.data.tables import NO_LABELS, NO_POSITIONS
from llmevalrec_core.evaluation.counterfactual import measure_lift
from llmevalrec_core.evaluation.lift import Lift, ab_test_size
from llmevalrec_core.evaluation.pools import Pools

PRODUCTION = {"liking": 1, "noise": 1.5}
BETTER, WORSE, NEAR = {"liking": 1, "other": 0.5}, {"other": 1}, {"liking": 1, "noise": 1.3}


@dataclass
class Case:
    widget: Widget
    pools: Pools
    probabilities: np.ndarray

    def lift(self, ranker, baseline=PRODUCTION, **options):
        return measure_lift(self.pools, self.widget.scores(baseline), self.widget.scores(ranker), **options)

    def row(self, ranker, **options):
        return self.lift(ranker, **options).comparison("b", "a")

    def truth(self, ranker, baseline=PRODUCTION):
        own, base = (self.probabilities @ self.widget.attention(self.widget.filled(one)) for one in (ranker, baseline))
        return own / base - 1

    def with_columns(self, *columns, **named):
        return replace(self, pools=replace(self.pools, log=self.pools.log.with_columns(*columns, **named)))


@pytest.fixture(scope="module")
def case(sample, catalogue):
    truth = replace(sample.site, users=1500, impressions_per_day=1200, slate_size=12).log()
    whole = LogWithSignals.of(truth.log, stats_of(truth.log, catalogue), {})

    def case(slots=3, **options):
        widget = Widget(Source(whole.slates, {"liking": truth.liking}, slots, 0), PRODUCTION, **options)
        return Case(widget, Pools(widget.log, catalogue, whole.signals), truth.probabilities())

    return case


@pytest.mark.parametrize("position_bias", [0, 1, 2])
@pytest.mark.parametrize(("ranker", "verdict"), [(BETTER, "better"), (WORSE, "worse")])
def test_the_interval_covers_what_the_challengers_own_slates_earn(case, position_bias, ranker, verdict):
    own = case(position_bias=position_bias)

    row = own.row(ranker)

    assert row.low < own.truth(ranker) < row.high
    assert (row.metric, row.verdict, row.basis) == ("ctr", verdict, "corrected")


def test_the_interval_widens_with_the_share_of_unshown_articles(case):
    own = case()

    near, far = own.lift(NEAR), own.lift(WORSE)

    assert far.unshown_share == ((own.widget.filled(WORSE) > 0) & (own.widget.slot == 0)).sum() / (3 * 4800)
    assert near.unshown_share < 0.1
    assert far.error > 5 * near.error


def test_a_ranker_has_no_lift_over_itself_even_where_it_ties(case):
    own = case()
    scores = own.widget.scores(PRODUCTION).round()

    row = measure_lift(own.pools, scores, scores.copy()).comparison("b", "a")

    assert (row.low, row.high) == pytest.approx((0, 0))
    assert (row.verdict, row.ab_test) == ("undecided", None)


def test_a_ranker_that_ties_everywhere_earns_what_a_random_one_does(case):
    own = case()

    row = measure_lift(own.pools, own.widget.scores(PRODUCTION), np.zeros(len(own.probabilities))).comparison("b", "a")

    assert row.low < own.truth(WORSE) < row.high < 0


def test_ranks_alone_leave_position_in_doubt_unless_it_is_given(case):
    scores, ranks = case(position_bias=0.5), case(position_bias=0.5, ranks_only=True)

    assert ranks.lift(WORSE).prior > 2 * scores.lift(WORSE).prior
    assert ranks.lift(WORSE, position_bias=0.5).prior < ranks.lift(WORSE).prior / 2


def test_without_positions_the_baselines_order_is_taken_for_them(case):
    own = case(position_bias=1)

    assert own.with_columns(NO_POSITIONS).lift(BETTER) == own.lift(BETTER)


def test_a_baseline_that_scores_only_what_it_showed_will_do(case):
    own = case()
    baseline = np.where(own.widget.slot > 0, own.widget.scores(PRODUCTION), np.nan)

    row = measure_lift(own.pools, baseline, own.widget.scores(BETTER)).comparison("b", "a")

    assert row.low < own.truth(BETTER) < row.high


def test_a_challenger_gains_nothing_because_readers_have_tired_of_productions_picks(case):
    own = case()
    shown, tired = own.widget.slot > 0, own.pools.groups.spread(np.arange(4800) % 2 == 0)
    clicked = own.pools.logged.groups.nest((own.widget.clicked & ~tired)[shown])
    signals = own.pools.signals.with_columns(shown_today=1.0 * (shown & tired))
    twin = {"liking": 1, "other": 1.5}

    row = replace(own, pools=replace(own.pools, signals=signals)).with_columns(clicked=clicked).row(twin)

    assert row.low < own.truth(twin) < row.high


def test_the_baseline_need_not_be_production(case):
    own = case()

    row = own.row(BETTER, baseline=WORSE)

    assert 0 < row.low < own.truth(BETTER, WORSE) < row.high


def test_a_slate_size_asks_about_other_slots_than_the_logs(case):
    row = case().row(BETTER, slate_size=1)

    assert row.low < case(slots=1).truth(BETTER) < row.high
    assert row.value > case().row(BETTER).value


@pytest.mark.parametrize("clicks_have_pools", [True, False])
def test_a_lift_on_unlabelled_traffic_is_corrected_by_an_earlier_log(case, clicks_have_pools):
    own, later = case(), pl.int_range(pl.len()) >= 2400
    kept = own.pools.groups.spread(np.arange(4800) >= 2400) | (own.widget.slot > 0) | clicks_have_pools
    log = own.pools.log.with_columns(
        pl.when(~later).then("clicked"), pl.when(later | clicks_have_pools).then("pool"), scored=later
    )
    pools = replace(own.pools, log=log, signals=own.pools.signals.filter(kept))

    lift = measure_lift(pools, own.widget.scores(PRODUCTION)[kept], own.widget.scores(BETTER)[kept])

    row = lift.comparison("b", "a")
    assert (lift.impressions, lift.labelled) == (2400, 2400)
    assert 0 < row.low < own.truth(BETTER) < row.high


def test_without_any_click_nothing_is_decided(case):
    row = case().with_columns(NO_LABELS).row(WORSE)

    assert (row.verdict, row.basis) == ("undecided", "simulated")


def test_impressions_that_a_ranker_does_not_score_are_left_out(case):
    own = case()
    first, challenger = own.pools.groups.spread(np.arange(4800) < 1000), own.widget.scores(BETTER)

    assert measure_lift(own.pools, own.widget.scores(PRODUCTION), np.where(first, challenger, np.nan)).labelled == 1000
    assert own.lift(BETTER, credible=np.zeros(4800, bool)) is None


def test_random_slates_take_the_place_of_extrapolation(case):
    plain, explored = case(), case(randomised=0.5)

    row, lift = explored.row(WORSE), explored.lift(WORSE)

    assert row.low < explored.truth(WORSE) < row.high
    assert lift.explored > 0.9
    assert Lift.over([lift] * 100).error < Lift.over([plain.lift(WORSE)] * 100).error / 5


def test_an_undecided_lift_says_what_would_settle_it(case):
    unlike = case().row({"liking": 1, "other": 1.7})

    assert unlike.verdict == "undecided"
    assert 0 < unlike.exploration.share <= 0.2
    assert unlike.exploration.impressions >= 4800


def test_more_logs_shrink_the_noise_and_not_the_extrapolation(case):
    one = case().lift(WORSE)

    four = Lift.over([one] * 4)

    assert (four.estimate, four.noise, four.extrapolation) == pytest.approx(
        (one.estimate, one.noise / 4, one.extrapolation)
    )
    assert four.labelled == 4 * one.labelled


def test_an_ab_test_of_the_stated_size_finds_the_lift_four_times_in_five():
    size = ab_test_size(0.05, 0.3, daily_requests=10_000)

    a, b = np.random.default_rng(0).poisson(size.impressions / 2 * np.array([[0.3], [0.315]]), (2, 4000))

    assert ((b - a) / np.sqrt(a + b) > 1.96).mean() == pytest.approx(0.8, abs=0.03)
    assert size.days == np.ceil(size.impressions / 10_000)
