import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from llmevalrec_core.dialogue.agreement import agreement, calibrate
from llmevalrec_core.dialogue.dialogues import Turn
from llmevalrec_core.dialogue.scores import baseline_table
from llmevalrec_core.dialogue.summary import compare_systems, system_figures
from tests.support.dialogues import dialogue


def two_systems(random, gap, users=30, shared=20):
    """Users differ far more than the systems do, and `shared` of them meet both."""
    taste = random.normal(50, 12, 2 * users)
    met = np.r_[np.arange(users), np.arange(users) + users - shared]
    overall = taste[met] + np.repeat([0, gap], users) + random.normal(0, 3, 2 * users)
    return pl.DataFrame({"system": np.repeat(["old", "new"], users), "user": met.astype(str), "overall": overall})


def test_the_interval_of_a_difference_holds_the_truth_19_times_in_20():
    random = np.random.default_rng(0)
    found = [compare_systems(two_systems(random, 4), "old", "overall", 0)[0] for _ in range(300)]

    assert 0.92 <= np.mean([row.low <= 4 <= row.high for row in found]) <= 0.98


def test_users_who_met_both_systems_are_paired():
    scores = two_systems(np.random.default_rng(1), 4, shared=30)
    strangers = scores.with_columns(user=pl.col("system") + pl.col("user"))

    (paired,), (unpaired,) = (compare_systems(own, "old", "overall", 0) for own in (scores, strangers))

    assert (paired.verdict, unpaired.verdict) == ("better", "undecided")
    assert paired.value == pytest.approx(scores["overall"][30:].mean() - scores["overall"][:30].mean())


def test_a_handful_of_dialogues_settles_nothing():
    scores = pl.DataFrame({"system": [*"aaaaaabb"], "user": [*"12345678"], "overall": [10.0] * 6 + [15.0] * 2})

    assert compare_systems(scores, "a", "overall", 0)[0].verdict == "undecided"


def recalls(**hits):
    rows = [(system, str(user), float(hit)) for system, own in hits.items() for user, hit in enumerate(own)]
    return pl.DataFrame(rows, ["system", "user", "recall@10"], orient="row")


@pytest.mark.parametrize(("hit", "ends"), [(1, (0.676, 1)), (0, (0, 0.324))])
def test_eight_alike_of_eight_get_wilsons_interval(hit, ends):
    figure = system_figures(recalls(a=[hit] * 8), ["recall@10"], 0)["a"]["recall@10"]

    assert (figure.low, figure.high) == pytest.approx(ends, abs=1e-3)


@pytest.mark.parametrize("rate", [0.03, 0.5, 0.9])
def test_the_interval_of_a_recall_holds_the_truth_however_lopsided_it_is(rate):
    def holds(hits):
        figure = system_figures(recalls(a=np.arange(12) < hits), ["recall@10"], 0)["a"]["recall@10"]
        return figure.low <= rate <= figure.high

    assert sum(binom.pmf(hits, 12, rate) * holds(hits) for hits in range(13)) >= 0.94


def test_systems_that_tie_in_eight_dialogues_may_still_differ():
    tied, swept = compare_systems(recalls(a=[1] * 8, b=[1] * 8, c=[0] * 8), "a", "recall@10", 0)

    assert tied.low < -0.25 < 0.25 < tied.high
    assert (swept.value, swept.verdict) == (-1, "worse")
    assert swept.high > -0.7


def test_a_factor_is_averaged_where_it_applies():
    scores = pl.DataFrame({"system": [*"aab"], "user": [*"123"], "novelty": [3.0, None, None]})

    figures = system_figures(scores, ["novelty"], 0)

    assert figures["a"]["novelty"].model_dump() == {"value": 3, "low": 0, "high": 4, "dialogues": 1}
    assert figures["b"]["novelty"].value is None


def test_recall_counts_targets_in_any_list_and_needs_a_system_that_lists():
    def offering(system, *lists):
        turns = [Turn(role="assistant", content="two words", recommendations=items) for items in lists]
        return dialogue(messages=turns, system=system, targets=["Elk (2003)", "Oak"])

    table = baseline_table([offering("a", ["elk", "x"], ["y", "Oak"]), offering("a", None), offering("b", None)])

    assert table.select("recall@1", "recall@5", "reply_length").rows() == [(0.5, 1, 2), (0, 0, 2), (None, None, 2)]


def test_agreement_within_systems_can_be_the_opposite_of_that_between_them():
    scores = pl.DataFrame(
        {
            "system": [*"aaabbbccc"],
            "user": [*"123456789"],
            "overall": [10.0, 11, 12, 50, 51, 52, 90, 91, 92],
            "rated_overall": [3.0, 2, 1, 6, 5, 4, 9, 8, 7],
            "reply_length": [5.0] * 9,
            "novelty": [None, 1.0, 1, 2, 3, *[None] * 4],
            "rated_novelty": [4.0, 1, 2, 2, 3, *[None] * 4],
        }
    )

    found = agreement(scores, 0)

    judge = found["overall"]["judge"]
    assert (judge.within["a"].pearson, judge.between.pearson) == pytest.approx((-1, 1))
    assert (judge.all.spearman, judge.all.kendall) == pytest.approx((0.8, 0.5))
    assert judge.all.pearson_low < judge.all.pearson < judge.all.pearson_high
    assert found["overall"]["reply_length"].all.pearson is None
    assert found["novelty"]["judge"].all.n == found["novelty"]["reply_length"].all.n == 4
    assert found["novelty"]["judge"].all.kendall == pytest.approx(4 / 5)  # tau-a would be 4 / 6


def rated(users):
    overall = np.linspace(0, 100, 80)
    rating = [1 + score / 25 if n % 40 < users else None for n, score in enumerate(overall)]
    return pl.DataFrame({"system": "a", "user": [str(n % 40) for n in range(80)], "overall": overall}).with_columns(
        rated_overall=pl.Series(rating)
    )


def test_calibration_finds_the_scale_and_covers_unrated_dialogues():
    scores, fit = calibrate(rated(20))

    assert (fit.intercept, fit.slope) == pytest.approx((1, 0.04))
    assert fit.error < 0.01 < fit.error_without_judge
    assert scores["calibrated"][30] == pytest.approx(1 + scores["overall"][30] / 25)
    assert calibrate(rated(9))[1] is None


def test_a_users_ratings_do_not_shape_their_own_calibrated_score():
    is_theirs = pl.col("user") == "7"
    changed = rated(20).with_columns(rated_overall=pl.when(is_theirs).then(5.0).otherwise("rated_overall"))

    before, after = (calibrate(scores)[0] for scores in (rated(20), changed))

    assert before.filter(is_theirs)["calibrated"].equals(after.filter(is_theirs)["calibrated"])
    assert not before["calibrated"].equals(after["calibrated"])
