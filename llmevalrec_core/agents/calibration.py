"""Turns an agent's signals into click probabilities, with two small models fitted on the real clicks.

A conditional logit says which candidates of a slate draw the clicks, and a Poisson regression says how many
clicks the slate gets. Both start from stated priors, and move away from them as far as the clicks justify.
"""

from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from llmevalrec_core.agents.choice import fit_choice
from llmevalrec_core.arrays import Array, Floats, flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.randomness import bucket

PRIORS = {
    # signal: (mean, standard deviation) of its weight in the logit
    "grade": (0.3, 0.1),
    "similarity": (1.5, 1.5),
    "nearest": (2.0, 2.0),
    "words": (0.7, 0.7),
    "category": (0.7, 0.4),
    "subcategory": (0.8, 0.5),
    "topic": (0.3, 0.2),
    "read": (-1.0, 0.7),
    "title_length": (0.0, 0.2),
    "age": (-0.15, 0.25),
    "breaking": (0.0, 0.4),
    "unseen": (0.0, 0.3),
    "exposure_0.25h": (0.0, 0.2),
    "exposure_6h": (0.1, 0.25),
    "exposure_24h": (0.1, 0.25),
    "clicks_1h": (0.2, 0.2),
    "clicks_24h": (0.7, 0.3),
    "shown_today": (-0.4, 0.4),
    "read_today": (-0.7, 0.5),
    "category_today": (0.1, 0.15),
    "indifference": (0.0, 1.0),
}
POSITION = (0.5, 0.5)
"""Prior of the power by which attention falls with display position."""
SECTION_SD = 0.1
MAX_SECTIONS = 24
CLICKS_PER_SLATE = {"inactive": 0.7, "neutral": 1.0, "active": 1.4}
FOLDS = 5
MAX_FITTED = 10_000
"""Past this many impressions with a click, so few weights gain nothing. The newest are used."""


class ClickModel(BaseModel):
    weights: dict[str, float]
    sections: dict[str, float] = {}
    """The appeal of each common category to all readers."""
    rate: list[float] = [0.0] * 5
    """The intercept, then the weights of `_slate_features`, in the log of clicks per slate."""

    @classmethod
    def fit(cls, slates: Slates, signals: pl.DataFrame) -> Self:
        priors = priors_of(signals)
        prior = cls(weights={name: mean for name, (mean, _) in priors.items()})
        if not slates.log["clicked"].list.any().any():
            return prior
        clicked = slates.log["clicked"].list.any()
        model = cls._fit_choice(*select(slates, signals, clicked & (clicked.cum_sum(reverse=True) <= MAX_FITTED)))
        return model.model_copy(update={"rate": model._fit_rate(slates, signals)})

    def probabilities(self, slates: Slates, signals: pl.DataFrame) -> Floats:
        """With every candidate given the same attention, wherever it was displayed."""
        logits = self._logits(slates, signals)
        features = _slate_features(slates, logits)
        rate = _prior_rate(slates) * np.exp(self.rate[0] + (features * self.rate[1:]).sum(axis=1))
        probabilities: Floats = (slates.groups.spread(rate) * slates.groups.softmax(logits)).clip(1e-6, 0.95)
        return probabilities

    def _logits(self, slates: Slates, signals: pl.DataFrame) -> Floats:
        appeal = slates.catalogue.articles["category"].replace_strict(self.sections, default=0.0)
        logits: Floats = appeal.to_numpy().astype(np.float64)[slates.articles]
        for name, weight in self.weights.items():
            logits += weight * signals[name].to_numpy()
        return logits

    @classmethod
    def _fit_choice(cls, slates: Slates, signals: pl.DataFrame) -> Self:
        priors, categories = priors_of(signals), sections_of(slates)
        sections = common_sections(categories, signals)
        columns: list[Array] = [
            signals.select(*priors).to_numpy(),
            *((categories == own).to_numpy() for own in sections),
        ]
        x = np.column_stack([*columns, -np.log(slates.positions)])
        mean, sd = np.array([*priors.values(), *[(0, SECTION_SD)] * len(sections), POSITION]).T
        weights, _ = fit_choice(x, flat(slates.log["clicked"]).to_numpy(), slates.groups, mean, sd)
        return cls(
            weights=dict(zip(priors, weights, strict=False)),
            sections=dict(zip(sections, weights[len(priors) :], strict=False)),
        )

    def _fit_rate(self, slates: Slates, signals: pl.DataFrame) -> list[float]:
        from sklearn.linear_model import PoissonRegressor  # slow to import

        expected, clicks = _prior_rate(slates), slates.log["clicked"].list.sum().to_numpy()
        features = _slate_features(slates, self._logits(slates, signals))
        regression = PoissonRegressor(alpha=10 / expected.sum(), solver="newton-cholesky")
        regression.fit(features, clicks / expected, sample_weight=expected)
        return [float(regression.intercept_), *regression.coef_.tolist()]


class Calibration(BaseModel):
    """A model per fold of users, fitted on the other folds, so that nobody's clicks shape their own probabilities."""

    folds: list[ClickModel]

    @classmethod
    def fit(cls, real: Slates, signals: pl.DataFrame) -> Self:
        """`real` is the profiled real log. It may be empty."""
        folds = bucket(real.log["user_id"], FOLDS, "fold")
        return cls(folds=[ClickModel.fit(*select(real, signals, pl.Series(folds != fold))) for fold in range(FOLDS)])

    def probabilities(self, slates: Slates, signals: pl.DataFrame) -> Floats:
        folds = slates.groups.spread(bucket(slates.log["user_id"], FOLDS, "fold"))
        each = [model.probabilities(slates, signals) for model in self.folds]
        return np.choose(folds, each).astype(np.float32)


def select(slates: Slates, signals: pl.DataFrame, wanted: pl.Series) -> tuple[Slates, pl.DataFrame]:
    """Some impressions, with their candidates' signals."""
    return Slates(slates.log.filter(wanted), slates.catalogue), signals.filter(slates.groups.spread(wanted.to_numpy()))


def priors_of(signals: pl.DataFrame) -> dict[str, tuple[float, float]]:
    priors = {name: PRIORS[name] for name in signals.columns if name in PRIORS}
    if "grade" not in priors:
        return priors
    # Claude has read the same history, so what is derived from it adds less.
    derived = ("similarity", "nearest", "words", "category", "subcategory", "topic")
    return priors | {name: (priors[name][0] / 3, priors[name][1] / 2) for name in derived}


def sections_of(slates: Slates) -> pl.Series:
    return slates.catalogue.articles["category"].gather(slates.articles)


def common_sections(sections: pl.Series, signals: pl.DataFrame) -> list[str]:
    """Those that get a weight of their own. The paper's baselines go by one signal alone."""
    counts = sections.value_counts().sort("count", sections.name, descending=True)
    return counts[sections.name].head(MAX_SECTIONS if len(priors_of(signals)) > 1 else 0).to_list()


def _prior_rate(slates: Slates) -> Floats:
    return slates.log["engagement"].replace_strict(CLICKS_PER_SLATE, return_dtype=pl.Float64).to_numpy()


def _slate_features(slates: Slates, logits: Floats) -> Floats:
    """The slate's size, the reader's engagement, and how appealing the slate is as a whole."""
    engagement, groups = slates.log["engagement"], slates.groups
    appeal = np.log(groups.mean(np.exp(logits)))
    return np.column_stack([np.log(groups.sizes / 20), engagement == "inactive", engagement == "active", appeal])
