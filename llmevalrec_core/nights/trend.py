"""How each challenger has fared, night after night."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any

from pydantic import BaseModel

from llmevalrec_core.nights.cumulative import Tally, accumulate

SHOWN = 60
"""Nights in the trend. The cumulative verdict counts all."""
FIGURE = ["value", "low", "high", "verdict", "basis"]


class Contest(BaseModel):
    """One version of a challenger against one version of the baseline, on one night."""

    version: str
    baseline_version: str
    comparison: dict[str, Any]
    """The night's own, as in the summary."""
    tallies: list[Tally]
    cumulative: dict[str, Any] = {}
    """As it stood that morning."""

    @property
    def identity(self) -> tuple[str, ...]:
        names = (self.comparison[name] for name in ("ranker", "baseline", "metric"))
        return *names, self.version, self.baseline_version

    def following(self, earlier: Sequence[Contest], challengers: int, skipped: Collection[date]) -> Contest:
        """With the real days that no earlier night has tallied, and with the verdict over all nights so far."""
        same = [contest for contest in earlier if contest.identity == self.identity]
        counted = {own.day: own for contest in reversed(same) for own in contest.tallies if own.day not in skipped}
        new = [own for own in self.tallies if own.day not in counted]
        nights = [contest.comparison for contest in [*same, self]]
        cumulative = accumulate([*map(counted.__getitem__, sorted(counted)), *new], nights, challengers)
        return self.model_copy(update={"tallies": new, "cumulative": cumulative})


def standings(nights: Mapping[date, Sequence[Contest]]) -> list[dict[str, Any]]:
    """Each version's cumulative verdict, with its trend. Those of the last night are `current`, and come first."""
    histories: dict[tuple[str, ...], dict[date, Contest]] = {}
    for day in sorted(nights, reverse=True):
        for contest in nights[day]:
            histories.setdefault(contest.identity, {})[day] = contest
    return [_standing(history, max(nights)) for history in histories.values()]


def _standing(history: Mapping[date, Contest], today: date) -> dict[str, Any]:
    last = history[max(history)]
    return {
        **dict(zip(["ranker", "baseline", "metric", "version", "baseline_version"], last.identity, strict=True)),
        **last.cumulative,
        "first": str(min(history)),
        "last": str(max(history)),
        "current": today in history,
        "trend": [
            {
                "date": str(day),
                "night": {name: history[day].comparison[name] for name in FIGURE},
                "cumulative": {name: history[day].cumulative[name] for name in FIGURE},
            }
            for day in sorted(history)[-SHOWN:]
        ],
    }
