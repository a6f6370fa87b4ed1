"""How well a simulation agrees with labels that were hidden from it, beside simpler ways of getting there."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from llmevalrec_core.arrays import Flags, Floats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.evidence import Outcomes, measure_real
from llmevalrec_core.evaluation.intervals import Resampler, number
from llmevalrec_core.evaluation.metrics import METRICS, Clicks, Ranking
from llmevalrec_core.evaluation.summary import unseen_only
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.users.affinity import similarities

CLEAR_GAP = 0.08
"""A real gap that ought to get a verdict."""
OWN_FIGURES = {"best estimate": "value", "simulated": "simulated", "real sample alone": "observed"}


def validated(
    summary: dict[str, Any],
    simulated: Outcomes,
    hidden: Outcomes,
    slates: Slates,
    scores: Mapping[str, Floats],
    settings: VerdictSettings,
    seed: int,
) -> dict[str, Any]:
    """The summary with `actual` beside every figure, and a section `validation`."""
    unseen = {name: unseen_only(own, hidden.log, settings.trained_until.get(name)) for name, own in scores.items()}
    truth = {name: own.clicked for name, own in measure_real(hidden, unseen, settings.position_bias)[0].items()}
    users = Resampler(hidden.log["user_id"], seed)
    actual = {name: users.mean(values).value for name, values in truth.items()}
    rankers = {
        name: {
            metric: own[metric] | {"actual": number(value)} for metric, value in zip(METRICS, actual[name], strict=True)
        }
        if name in actual
        else own
        for name, own in summary["rankers"].items()
    }
    column = METRICS.index(settings.metric)
    comparisons = [
        row | {"actual": number(users.mean(truth[row["ranker"]] - truth[row["baseline"]]).value[column])}
        for row in summary["comparisons"]
    ]
    judged = [name for name in actual if not np.isnan(actual[name]).any()]
    real = np.array([actual[name] for name in judged]).reshape(-1, len(METRICS))
    figures = {
        end: np.array([[rankers[name][metric][end] for metric in METRICS] for name in judged], float).reshape(
            real.shape
        )
        for end in ("low", "high", *OWN_FIGURES.values())
    }
    rivals = _rival_scores(hidden, slates)
    hard = {name: _top_clicks(slates, own, seed) for name, own in rivals.items()}
    estimates = {title: figures[end] for title, end in OWN_FIGURES.items()}
    rankings = [Ranking(slates.groups, scores[name]) for name in judged]
    for title, clicked in hard.items():
        labels = Clicks(slates.groups, clicked)
        estimates[title] = np.array([users.mean(labels.metrics(own)).value for own in rankings]).reshape(real.shape)
    separated = _separated_pairs([truth[name] for name in judged], users)
    validation = {
        "agreement": {title: agreement(own, real, separated) for title, own in estimates.items()},
        "intervals": _coverage(figures["low"], figures["high"], real),
        "verdicts": _verdict_record(comparisons),
        "clicks": {
            "agent": click_accuracy(simulated.clicks.clicked, hidden.probabilities, hidden, users),
            **{title: click_accuracy(hard[title], rivals[title], hidden, users) for title in hard},
        },
    }
    return summary | {"rankers": rankers, "comparisons": comparisons, "validation": validation}


def agreement(estimated: Floats, actual: Floats, separated: Mapping[tuple[int, int], Flags]) -> dict[str, Any]:
    """For each metric, over the rankers that have both figures. Arrays have a row per ranker."""
    result: dict[str, Any] = {}
    for column, metric in enumerate(METRICS):
        own, real = estimated[:, column], actual[:, column]
        known = ~np.isnan(own)
        ordered = known.sum() > 1 and np.ptp(own[known]) > 0 and np.ptp(real[known]) > 0
        right = [
            (own[a] - own[b]) * (real[a] - real[b]) > 0
            for (a, b), apart in separated.items()
            if apart[column] and known[[a, b]].all()
        ]
        result[metric] = {
            "spearman": float(stats.spearmanr(own[known], real[known]).statistic) if ordered else None,
            "kendall": float(stats.kendalltau(own[known], real[known]).statistic) if ordered else None,
            "error": _mean(np.abs(own - real)[known]),
            "separated_pairs": len(right),
            "pairs_right": _mean(np.array(right)),
        }
    return result


def click_accuracy(clicked: Flags, scores: Floats, hidden: Outcomes, users: Resampler) -> dict[str, float | None]:
    real = hidden.clicks.clicked
    return {
        "auc": number(users.mean(hidden.clicks.metrics(Ranking(hidden.slates, scores))).value[0]),
        "accuracy": _mean(clicked == real),
        "precision": _mean(real[clicked]),
        "recall": _mean(clicked[real]),
        "f1": float(2 * (clicked & real).sum() / max(clicked.sum() + real.sum(), 1)),
        "click_rate": _mean(clicked),
        "real_click_rate": _mean(real),
    }


def _rival_scores(hidden: Outcomes, slates: Slates) -> dict[str, Floats]:
    """The paper's way with our agent, and its two baselines. Each clicks its top candidate."""
    return {
        "hard clicks": hidden.probabilities,
        "history similarity": similarities(slates)[0],
        "random clicks": np.zeros(len(slates.articles)),
    }


def _top_clicks(slates: Slates, scores: Floats, seed: int) -> Flags:
    clicked = np.zeros(len(scores), dtype=bool)
    clicked[slates.in_order_of(scores, seed)[slates.groups.starts]] = True
    return clicked


def _separated_pairs(truth: list[Floats], users: Resampler) -> dict[tuple[int, int], Flags]:
    """For each pair of rankers, the metrics on which the hidden labels tell them apart."""
    gaps = {(a, b): users.mean(truth[a] - truth[b]) for a, b in combinations(range(len(truth)), 2)}
    return {pair: np.abs(gap.value) > gap.margin() for pair, gap in gaps.items()}


def _coverage(low: Floats, high: Floats, actual: Floats) -> dict[str, Any]:
    covered = (low - 1e-9 <= actual) & (actual <= high + 1e-9)
    return {
        metric: {"coverage": _mean(covered[:, column]), "width": _mean((high - low)[:, column])}
        for column, metric in enumerate(METRICS)
    }


def _verdict_record(comparisons: list[dict[str, Any]]) -> dict[str, int]:
    rows = [row for row in comparisons if row["actual"] is not None]
    decided = [row for row in rows if row["verdict"] in ("better", "worse")]
    return {
        "decided": len(decided),
        "wrong_sign": sum((row["verdict"] == "better") != (row["actual"] > 0) for row in decided),
        "clear_gaps": sum(abs(row["actual"]) >= CLEAR_GAP for row in rows),
        "clear_gaps_decided": sum(abs(row["actual"]) >= CLEAR_GAP for row in decided),
    }


def _mean(values: Floats | Flags) -> float | None:
    return float(values.mean()) if len(values) else None
