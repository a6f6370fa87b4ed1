"""Which real clicks may carry a verdict: not those of bots, nor a lead that comes from having seen them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Groups, Ints
from llmevalrec_core.evaluation.intervals import Mean, Resampler
from llmevalrec_core.evaluation.metrics import Ranking, labels_of

HEAVY = 3
"""A user is heavy with this many times the impressions of the upper quartile of users..."""
HEAVY_SHARE = 0.002
"""...and this share of the log. In a large log, loyal readers are many, and none carries a verdict."""
HABIT = 0.03
"""The correlation between a real reader's visits, in whether they click a ranker's first item."""
IMPLAUSIBLE = 6.0
"""A log likelihood ratio that under one real reader in a thousand reaches."""
CLEAR = 3.0
"""Standard errors."""
FEWEST_USERS = 20
USUAL_AUC = 0.7
"""A good news ranker's. Beating a poor rival by far is no sign of a leak."""
UNSEEN_LEAD = 0.02
"""In AUC: the most that may go unexplained without a question asked."""
SEEN = 1.6
"""Standard errors."""
SEEN_SHARE = 0.2
"""Of an honest lead, the agent sees at least this much, as a rule."""

SAME = "The two rankers are the same here: no slate tells them apart."
LEAK = (
    "The lead of {0} on the real log looks like the result of training on it. Give --trained-until {0}=TIME, "
    "with a time before the log if {0} never saw it."
)
SELECTIVE = "The real impressions that {0} covers seem to depend on their clicks. Have it score all those of a period."


def credible(log: pl.DataFrame, ranking: Ranking) -> Flags:
    """The impressions that may judge a ranker. Heavy users keep a few, and those who keep clicking its first, none."""
    clicks, users = labels_of(log), _numbered(log)
    clicked = clicks.counts > 0
    counts = capped(log)
    counts[clicked] &= _thinned(users[clicked])
    rows, is_hit = clicked & ~ranking.unscored, clicks.clicked[ranking.order[clicks.slates.starts]]
    counts &= ~_always_hit(users, is_hit & rows, rows)[users]
    return counts


def capped(log: pl.DataFrame) -> Flags:
    """All impressions but most of the heavy users'. It needs no labels."""
    return _thinned(_numbered(log))


@dataclass(frozen=True)
class Lead:
    """One ranker's AUC and its rival's, in each impression of the real log. NaN where there is none."""

    own: Floats
    rival: Floats
    users: Resampler

    def is_incredible(self) -> bool:
        """Whether it puts right a third of the pairs that its rival, or any good ranker, gets wrong."""
        both = self.users.mean(np.column_stack([self.own, self.rival]))
        return bool(both.value[0] - both.margin()[0] > (1 + 2 * max(both.value[1], USUAL_AUC)) / 3)

    def fades(self) -> bool:
        """Whether the last rows clearly have under half of the lead of the earlier ones."""
        lead = (self.own - self.rival)[:, None]
        progress = np.cumsum(~np.isnan(lead)) / np.sum(~np.isnan(lead)).clip(1)
        for share in (0.5, 0.75, 0.9):
            early, late = (self.users.mean(lead, 1.0 * rows) for rows in (progress <= share, progress > share))
            is_absent = late.value < np.maximum(late.margin(), early.value / 4)
            if is_absent and early.value > UNSEEN_LEAD and _distance(early, late) > CLEAR:
                return True
        return False


def is_unseen(lead: float, least: float, simulated: Mean) -> bool:
    """Whether the agent finds next to none of a lead in AUC on the slates to simulate, whose clicks no ranker has seen.

    `least` is the low end of the lead's interval.
    """
    seen, error = simulated.value[0], simulated.error[0]
    return bool(lead - seen > UNSEEN_LEAD and seen < max(SEEN_SHARE * least, SEEN * error))


def is_scattered(covered: Flags) -> bool:
    """Whether a ranker lacks impressions here and there, and not just a period at the start or the end."""
    return bool(np.sum(covered[1:] != covered[:-1]) > 2)


def is_selective(covered: Flags, outcomes: Floats, users: Resampler) -> bool:
    """Whether any column of `outcomes` clearly differs between the impressions that a ranker covers and the rest."""
    if not is_scattered(covered):
        return False
    inside, outside = (users.mean(outcomes, 1.0 * rows) for rows in (covered, ~covered))
    return bool((abs(_distance(inside, outside)) > CLEAR).any())


def _distance(first: Mean, second: Mean) -> Floats:
    """In standard errors, and 0 where a side has too few users to give one."""
    distance: Floats = (first.value - second.value) / np.hypot(first.error, second.error).clip(1e-12)
    return distance * (min(first.users, second.users) >= FEWEST_USERS)


def _numbered(log: pl.DataFrame) -> Ints:
    return (log["user_id"].rank("dense").cast(pl.Int64) - 1).to_numpy()


def _thinned(users: Ints) -> Flags:
    """The further a user is beyond the limit, the fewer of their impressions stay, evenly spaced in time."""
    counts = np.bincount(users)
    if not counts.any():
        return np.ones(0, dtype=bool)
    limit = max(HEAVY * np.quantile(counts[counts > 0], 0.75), HEAVY_SHARE * len(users))
    share, turn = (limit / counts[users]).clip(max=1) ** 2, np.empty(len(users))
    turn[np.argsort(users, kind="stable")] = Groups(counts).place
    stays: Flags = np.floor((turn + 1) * share) > np.floor(turn * share)
    return stays


def _always_hit(users: Ints, hits: Flags, rows: Flags) -> Flags:
    """Per user: whether they hit far more often than the typical user does, whose rate no heavy user can move."""
    counts = np.bincount(users, rows)
    rates = (np.bincount(users, hits) / counts.clip(1)).clip(1e-9, 1 - 1e-9)
    usual = rates[counts > 0].mean() if counts.any() else 0.5
    divergence = rates * np.log(rates / usual) + (1 - rates) * np.log((1 - rates) / (1 - usual))
    is_bot: Flags = (rates > usual) & (divergence * counts / (1 + HABIT * (counts - 1)) > IMPLAUSIBLE)
    return is_bot
