"""How each challenger has fared, night after night."""

from collections.abc import Collection, Mapping, Sequence
from copy import replace
from datetime import date

from pydantic import BaseModel

from llmevalrec_core.evaluation.lift import against_max_loss
from llmevalrec_core.evaluation.results import Comparison
from llmevalrec_core.nights.cumulative import Tally, accumulate
from llmevalrec_core.nights.lifts import LiftWindow, accumulate_lifts
from llmevalrec_core.nights.results import Cumulative, Standing

SHOWN = 60
"""Nights in the trend. The cumulative verdict counts all."""
FIGURE = {"value", "low", "high", "verdict", "basis"}


class NightComparison(BaseModel):
    """One version of a challenger against one version of the baseline, on one night."""

    version: str
    baseline_version: str
    comparison: Comparison
    """The night's own, as in the summary."""
    tallies: list[Tally]
    window: LiftWindow | None = None
    """In the place of tallies, for a lift in clicks."""
    cumulative: Cumulative | None = None
    """As it stood that morning."""

    @property
    def identity(self) -> tuple[str, ...]:
        row = self.comparison
        return row.ranker, row.baseline, row.metric, self.version, self.baseline_version

    def following(
        self, earlier: Sequence[NightComparison], challengers: int, skipped: Collection[date]
    ) -> NightComparison:
        """With the real days that no earlier night has tallied, and with the verdict over all nights so far."""
        same = [night for night in earlier if night.identity == self.identity]
        counted = {own.day: own for night in reversed(same) for own in night.tallies if own.day not in skipped}
        new = [own for own in self.tallies if own.day not in counted]
        nights = [night.comparison for night in [*same, self]]
        if windows := [night.window for night in [*same, self] if night.window]:
            return replace(self, tallies=[], cumulative=accumulate_lifts(windows, nights, skipped))
        cumulative = accumulate([*map(counted.__getitem__, sorted(counted)), *new], nights, challengers)
        return replace(self, tallies=new, cumulative=cumulative)


def standings(nights: Mapping[date, Sequence[NightComparison]]) -> list[Standing]:
    """Each version's cumulative verdict, with its trend. Those of the last night are `current`, and come first."""
    histories: dict[tuple[str, ...], dict[date, NightComparison]] = {}
    for day in sorted(nights, reverse=True):
        for night in nights[day]:
            histories.setdefault(night.identity, {})[day] = night
    return [_standing(history, max(nights)) for history in histories.values()]


def _standing(history: Mapping[date, NightComparison], today: date) -> Standing:
    def point(day: date) -> dict[str, object]:
        own = history[day].model_dump(include={"comparison": FIGURE, "cumulative": FIGURE})
        return {"date": str(day), "night": own["comparison"], "cumulative": own["cumulative"]}

    last = history[max(history)]
    standing = Standing.model_validate(
        {
            **last.comparison.model_dump(include={"unshown_share", "ab_test"}),
            **dict(zip(["ranker", "baseline", "metric", "version", "baseline_version"], last.identity, strict=True)),
            **last.model_dump()["cumulative"],
            "first": str(min(history)),
            "last": str(max(history)),
            "current": today in history,
            "trend": [point(day) for day in sorted(history)[-SHOWN:]],
        }
    )
    return against_max_loss(standing, last.comparison.max_loss)
