"""Tells the attention that a slot gets from the relevance of what is shown there.

Relevance is a smooth function of each ranker's score and of the agent's probability, and each slot has an attention
of its own. They can be told apart because the same score lands on different slots in different slates. Where scores
are mere ranks it cannot, and the fit says no more than its prior on how good a ranker can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from llmevalrec_core.agents.choice import fit_choice
from llmevalrec_core.arrays import Flags, Floats, Groups, Ints, normal_scores
from llmevalrec_core.evaluation.metrics import Clicks

# (mean, standard deviation) of each weight's prior
POWER_PRIOR = (0.7, 1.0)
AGENT_PRIOR = (0.7, 0.5)
SCORE_PRIORS = [(0.3, 0.4), (0.0, 0.07), (0.0, 0.02)]
LEAD_SD = 0.4
COUNT_PRIORS = [(1.0, 1.0), (1.0, 1.0), (0.0, 1.0), (0.0, 1.0)]
"""Of `slate_features`. Readers who always click once have 0 for all."""
COUNT_STEPS = 4
STEPS = np.array([*range(2, 12), 13, 16, 21, 31, 51])
"""The slots at which attention may drop by more or less than the power says."""


@dataclass(frozen=True, eq=False)
class AttentionModel:
    """Of which candidate gets a slate's click, and of how many clicks the slate gets (a nested logit).

    The second part matters: a slate of high scores gets more clicks from the same slots, which shows what a score is
    worth apart from its slot.
    """

    clicks: Clicks
    x: Floats
    """Its first column is minus the log of the slot."""
    is_relevance: Flags
    weights: Floats
    """Those of `x`, and then those of `slate_features`."""
    sd: Floats
    covariance: Floats

    @classmethod
    def of(cls, clicks: Clicks, slots: Ints, agent: Floats, scores: Sequence[Floats], power: float | None) -> Self:
        attention, mean, sd = slot_features(slots, power)
        x = np.column_stack([attention, np.log(agent), *(_curves(clicks.slates, own) for own in scores)])
        priors = ([*SCORE_PRIORS, (0, LEAD_SD * _offset_share(clicks.slates, own) + 1e-4)] for own in scores)
        mean, sd = np.column_stack([[mean, sd], AGENT_PRIOR, *chain(*priors)])
        is_relevance = np.arange(len(sd)) >= attention.shape[1]
        weights, covariance = fit_choice(x, clicks.clicked, clicks.slates, mean, sd)

        count_mean, count_sd = np.array(COUNT_PRIORS).T
        prior, sd = np.r_[weights, count_mean], np.r_[sd, count_sd]
        precision = np.diag(sd**-2.0)
        precision[: len(weights), : len(weights)] = np.linalg.inv(covariance)
        fit = cls(clicks, x, is_relevance, prior, sd, np.linalg.inv(precision))
        for _ in range(COUNT_STEPS):
            slopes, expected, errors = fit.count_model
            covariance = np.linalg.inv(precision + slopes.T @ (slopes * expected[:, None]))
            step = covariance @ (errors @ slopes - precision @ (fit.weights - prior))
            fit = replace(fit, weights=fit.weights + step, covariance=covariance)
        return fit

    @cached_property
    def logits(self) -> tuple[Floats, Floats]:
        """As displayed, and with equal attention to every slot."""
        weights = self.weights[: self.x.shape[1]]
        return self.x @ weights, self.x @ (weights * self.is_relevance)

    @cached_property
    def shares(self) -> list[Floats]:
        """Each candidate's share of its slate's clicks, likewise."""
        return [*map(self.clicks.slates.softmax, self.logits)]

    @cached_property
    def slate_features(self) -> Floats:
        """Its relevance, its attention, its size, and the agent's view of it."""
        slates, agent = self.clicks.slates, self.x[:, self.is_relevance.argmax()]
        displayed, even = (np.log(slates.sum(np.exp(own))) for own in self.logits)
        return np.column_stack([even, displayed - even, np.log(slates.sizes), slates.mean(agent)])

    def expected(self, kept: Floats | float = 1) -> Floats:
        """Each slate's clicks, by the features that are `kept`. Their sum is the log's."""
        rates = np.exp(self.slate_features @ (self.weights[self.x.shape[1] :] * kept))
        expected: Floats = rates / rates.sum() * self.clicks.counts.sum()
        return expected

    @cached_property
    def shifted(self) -> Floats:
        """The share that a candidate owes to its slot, and to strong first slots having drawn a click at all."""
        weights = np.expm1(-self.expected(np.array([1.0, 0, 1, 1]))) / np.expm1(-self.expected())
        weights /= np.average(weights, weights=self.clicks.scorable)
        shifted: Floats = self.shares[0] - self.shares[1] * self.clicks.slates.spread(weights)
        return shifted

    @cached_property
    def count_model(self) -> tuple[Floats, Floats, Floats]:
        """Per slate: the slopes of its log rate, and its expected clicks and their error, over the dispersion."""
        relevance, attention = self.weights[self.x.shape[1] :][:2]
        displayed, even = (self.clicks.slates.sum(self.x * own[:, None]) for own in self.shares)
        slopes = np.c_[attention * displayed + (relevance - attention) * even * self.is_relevance, self.slate_features]
        expected = self.expected()
        errors = self.clicks.counts - expected
        dispersion = max(errors @ errors / expected.sum(), 1)
        return slopes - expected @ slopes / expected.sum(), expected / dispersion, errors / dispersion

    @property
    def top_heavy(self) -> Floats:
        return self.clicks.slates.centre(self.clicks.slates.softmax(self.x[:, 0]))

    @property
    def power(self) -> float:
        fall, drop = map(self.clicks.slates.centre, (self.x[:, 0], self.logits[0] - self.logits[1]))
        return float((self.shares[0] * fall) @ drop / ((self.shares[0] * fall) @ fall + 1e-9))

    @property
    def gradients(self) -> Floats:
        """Each slate's term in the slope of the likelihood. The choices are weighted as `fit_choice` weights them."""
        slates, counts = self.clicks.slates, self.clicks.slates.spread(self.clicks.counts)
        slopes, _, errors = self.count_model
        surprise = (self.clicks.clicked - counts * self.shares[0]) / np.sqrt(counts.clip(1))
        gradients = slopes * errors[:, None]
        gradients[:, : self.x.shape[1]] += slates.sum(self.x * surprise[:, None])
        return gradients

    @property
    def surplus(self) -> Floats:
        """Each candidate's real share of its slate's clicks, less the fitted one."""
        surplus: Floats = self.clicks.clicked / self.clicks.slates.spread(self.clicks.counts.clip(1)) - self.shares[0]
        return surplus

    def by_slot(self, gains: Floats, slots: Ints) -> Floats:
        """For each candidate, the mean lead of its slot's clicks over their slates' others."""
        slates, weights = self.clicks.slates, self.shares[0] * self.clicks.slates.spread(self.clicks.scorable)
        leads = gains - slates.spread(slates.sum(gains * self.shares[0][:, None]))
        sums = np.column_stack([np.bincount(slots, own * weights) for own in leads.T])
        means: Floats = sums[slots] / (np.bincount(slots, weights)[slots, None] + 1e-12)
        return means * slates.spread(self.clicks.scorable)[:, None]

    def response(self, *gains: Floats) -> Floats:
        """How far a unit of gradient in each weight moves the mean of the displayed gains less the even ones."""
        slates = self.clicks.slates
        displayed, even = (
            self.x.T @ (shares * (own - slates.spread(slates.sum(own * shares)))) / self.clicks.scorable.sum()
            for own, shares in zip(gains, np.array(self.shares)[..., None], strict=True)
        )
        response: Floats = self.covariance[:, : len(even)] @ (displayed - even * self.is_relevance[:, None])
        return response


def slot_features(slots: Ints, known_power: float | None) -> tuple[Floats, Floats, Floats]:
    """Columns for a logit, and the mean and deviation of their weights' priors. Their sum is the log of attention.

    Attention is expected to fall as a power of the slot. Each step down the page may depart from that, as a fold does.
    """
    fall = -np.log(slots)[:, None]
    if known_power is not None:
        return fall, np.array([known_power]), np.array([1e-4])
    steps = STEPS[slots.max(initial=1) >= STEPS]
    mean, sd = np.column_stack([POWER_PRIOR, [0 * steps, (steps - 1) ** -0.5]])
    return np.column_stack([fall, -1.0 * (slots[:, None] >= steps)]), mean, sd


def _offset_share(slates: Groups, scores: Floats) -> float:
    """How much of the variance of the slates' mean scores is not the luck of which candidates they hold.

    It may be an offset for each reader or request, which says nothing of clicks.
    """
    by_luck, between = (
        np.mean(slates.mean(slates.centre(scores) ** 2) / (slates.sizes - 1).clip(1)),
        slates.mean(scores).var(),
    )
    return float(abs(between - by_luck) / (max(between, by_luck) + 1e-300))


def _curves(slates: Groups, scores: Floats) -> Floats:
    """Hermite polynomials of the scores' normal quantiles, and the lead over the slate, which no offset moves."""
    z, lead = normal_scores(scores), slates.centre(scores)
    return np.column_stack([z, z**2 - 1, z**3 - 3 * z, (lead / (lead.std() + 1e-300)).clip(-3, 3)])
