import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from llmevalrec_core.arrays import Groups
from llmevalrec_core.evaluation.metrics import Clicks, ExpectedClicks, Ranking

seeded = settings(derandomize=True, deadline=None, max_examples=60)
tied_scores = st.integers(0, 3).map(float)


def slates_of(label, score=tied_scores, longest=6):
    return st.lists(st.lists(st.tuples(label, score), min_size=1, max_size=longest), min_size=1, max_size=4)


def flattened(slates):
    labels, scores = zip(*itertools.chain(*slates), strict=True)
    return Groups(np.array([len(slate) for slate in slates])), np.array(labels), np.array(scores)


def by_definition(clicked, scores):
    """Averages the reciprocal ranks over every order of the ties."""
    clicked, scores = np.array(clicked), np.array(scores)
    if clicked.all() or not clicked.any():
        return np.full(5, np.nan)
    orders = [order for order in itertools.permutations(range(len(scores))) if (np.diff(scores[[*order]]) <= 0).all()]
    reciprocal = np.array([1 / (np.flatnonzero(clicked[[*order]]) + 1) for order in orders])
    ndcgs = [ndcg_score([clicked], [scores], k=cutoff) for cutoff in (5, 10)]
    return np.array([roc_auc_score(clicked, scores), reciprocal.mean(), *ndcgs, reciprocal[:, 0].mean()])


@seeded
@given(slates_of(st.booleans()))
def test_metrics_follow_their_definitions_with_ties_averaged(slates):
    groups, clicked, scores = flattened(slates)

    found = Clicks(groups, clicked).metrics(Ranking(groups, scores))

    expected = [by_definition(*zip(*slate, strict=True)) for slate in slates]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@seeded
@given(slates_of(st.floats(0.01, 0.95), longest=7), st.booleans())
def test_an_expectation_is_the_mean_over_all_outcomes(slates, with_ties):
    groups, probabilities, scores = flattened(slates)
    scores = scores if with_ties else scores + np.linspace(0, 0.5, len(scores))

    found = ExpectedClicks.of(groups, probabilities).metrics(Ranking(groups, scores))

    for row, (start, size) in enumerate(zip(groups.starts, groups.sizes, strict=True)):
        if size == 1:
            assert np.isnan(found[row]).all()
            continue
        p, own = probabilities[start : start + size], scores[start : start + size]
        outcomes = np.array(list(itertools.product([False, True], repeat=size))[1:-1])
        each = Groups(np.full(len(outcomes), size))
        values = Clicks(each, outcomes.ravel()).metrics(Ranking(each, np.tile(own, len(outcomes))))
        expected = np.average(values, axis=0, weights=np.where(outcomes, p, 1 - p).prod(axis=1))
        np.testing.assert_allclose(found[row, :4], expected[:4], atol=1e-6)
        # First-hit MRR is approximate within a run of ties.
        assert found[row, 4] == pytest.approx(expected[4], abs=0.15 if with_ties else 1e-9)


def test_the_expectation_holds_for_a_long_slate_with_many_clicks():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=300)
    p = (np.exp(scores) / 40).clip(max=0.9)
    one, many = Groups(np.array([300])), Groups(np.full(4000, 300))

    sampled = Clicks(many, rng.random(4000 * 300) < np.tile(p, 4000)).metrics(Ranking(many, np.tile(scores, 4000)))

    expected = ExpectedClicks.of(one, p).metrics(Ranking(one, scores))[0]
    np.testing.assert_allclose(expected, np.nanmean(sampled, axis=0), atol=0.015)


def test_score_agrees_with_minds_own_scorer(real_data, cli):
    mind = real_data / "mind"

    summary = cli(f"score --json --clicks {mind}/behaviors.tsv --ranker count={mind}/prediction.txt").summary

    expected = json.loads((mind / "prediction_expected.json").read_text()) | {"first_hit_mrr": 0.2959262}
    assert {name: own["value"] for name, own in summary["rankers"]["count"].items()} == pytest.approx(
        expected, abs=1e-6
    )
