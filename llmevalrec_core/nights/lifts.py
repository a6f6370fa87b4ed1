"""The lift in clicks over all nights.

A night's lift comes from a model of its whole window of real clicks, and the next night's window is nearly the same.
So only nights whose windows share no day are added up: the last one, the last before its window, and so on.
"""

import math
from collections.abc import Collection, Sequence
from copy import replace
from datetime import date

from pydantic import BaseModel

from llmevalrec_core.evaluation.intervals import critical_value
from llmevalrec_core.evaluation.lift import Lift
from llmevalrec_core.evaluation.results import Comparison, Verdict
from llmevalrec_core.nights.cumulative import mixture_boundary
from llmevalrec_core.nights.results import Cumulative

MIXTURE = 0.05
"""The size of lift for which the confidence sequence is narrowest."""


class LiftWindow(BaseModel):
    """One night's evidence, and the days of real clicks behind it."""

    lift: Lift
    days: list[date]
    objections: dict[Verdict, str] = {}
    """The verdicts that those clicks cannot be trusted to give."""


def accumulate_lifts(
    windows: Sequence[LiftWindow], nights: Sequence[Comparison], skipped: Collection[date]
) -> Cumulative:
    """`windows` and `nights` have an entry for each night, the latest last."""
    *earlier, last = windows
    counted, days = [last], set(last.days)
    for window in reversed(earlier):
        if window.lift.labelled and days.isdisjoint(window.days) and set(skipped).isdisjoint(window.days):
            counted, days = [*counted, window], days | set(window.days)
    lift = Lift.over([window.lift for window in counted])
    row = _at_any_time(lift).comparison(nights[-1].ranker, nights[-1].baseline)
    found = Cumulative(
        **row.model_dump(include={"value", "low", "high", "basis", "verdict"}),
        nights=len(nights),
        real_days=len(days),
        real_impressions=lift.labelled,
    )
    if nights[-1].verdict == "withheld":
        return replace(found, verdict="withheld", reason=nights[-1].reason)
    if reasons := [window.objections[found.verdict] for window in counted if found.verdict in window.objections]:
        sound = [window.lift for window in counted if found.verdict not in window.objections]
        if not sound or _at_any_time(Lift.over(sound)).comparison(row.ranker, row.baseline).verdict != found.verdict:
            return replace(found, verdict="withheld", reason=reasons[0])
    return found


def _at_any_time(lift: Lift) -> Lift:
    """With the noise that makes its interval a confidence sequence, which holds on all mornings together."""
    # With few clicks, no mixture decides a lift so small, and a wider one costs least.
    information = max(MIXTURE**2 / (lift.noise + 1e-30), 3)
    factor = (mixture_boundary(information) / critical_value(math.inf)) ** 2
    return replace(lift, noise=factor * lift.noise, correction_noise=factor * lift.correction_noise)
