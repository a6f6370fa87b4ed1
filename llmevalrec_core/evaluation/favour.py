"""Real clicks cannot correct a lift on slates that nobody was shown, but they can catch the agent playing favourites.

Both rankers order the real log's slates. The agent expects some difference in AUC there, and the clicks show one.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from llmevalrec_core.arrays import Floats
from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.evaluation.evidence import Outcomes, measure_real
from llmevalrec_core.evaluation.intervals import Resampler
from llmevalrec_core.evaluation.trust import ONE_SIDED


@dataclass(frozen=True)
class Favour:
    """A challenger's AUC on the real log, less the baseline's."""

    expected: float
    observed: float
    observed_error: float
    gap_error: float

    def discredits(self, lift: float) -> bool:
        """Whether the agent clearly overrates the winner, and the real clicks do not bear the win out."""
        side = np.sign(lift)
        is_overrated = side * (self.expected - self.observed) > ONE_SIDED * self.gap_error
        return bool(is_overrated and side * self.observed < ONE_SIDED * self.observed_error)


def favours(real: Outcomes, scores: Mapping[str, Floats], baseline: str, seed: int) -> dict[str, Favour]:
    """For the rankers that can be compared with the baseline on enough of the real log."""
    if baseline not in scores or real.log.is_empty():
        return {}
    measured, users, found = measure_real(real, scores, None)[0], Resampler(real.log["user_id"], seed), {}
    for name, own in measured.items():
        difference = own - measured[baseline]
        expected, observed = difference.expected[:, 0], difference.clicked[:, 0]
        mean = users.mean(np.column_stack([expected, observed, expected - observed]))
        if mean.users >= MIN_REAL_USERS:
            found[name] = Favour(*mean.value[:2].tolist(), *mean.error[1:].tolist())
    return found
