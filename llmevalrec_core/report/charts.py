"""Where a chart's marks go, in percent of its size, so that it can narrow to a phone while its text stays readable."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

TICKS = 5

type Point = tuple[float, float | None]
type Style = Literal["line", "dots", "hollow"]


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def over(cls, values: Iterable[float | None], label: str, as_percent: bool = False) -> Self:
        """With round ticks."""
        known = [value for value in values if value is not None] or [0]
        span = max(known) - min(known) if max(known) - min(known) > 1e-6 else 0.1
        low, high = min(known) - span / 20, max(known) + span / 20
        power = 10 ** math.floor(math.log10(span / TICKS))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * TICKS >= span)
        places = max(0, -math.floor(math.log10(step) + 1e-9) - 2 * as_percent)
        ticks = (step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1))
        return cls(label, low, high, {tick: f"{tick:z.{places}{'%' if as_percent else 'f'}}" for tick in ticks})

    @classmethod
    def of_steps(cls, steps: Mapping[float, str], label: str = "") -> Self:
        """With as many of the steps' names as fit."""
        margin = max(0.5, (max(steps) - min(steps)) / 30)
        return cls(label, min(steps) - margin, max(steps) + margin, dict([*steps.items()][:: 1 + len(steps) // 6]))

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    style: Style = "line"
    ranges: Sequence[tuple[float, float, float]] = ()
    """(x, low, high): a band around a line, or a bar through each dot."""


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    series: Sequence[Series]
    guide: Sequence[Point] = ()
    """A dotted line to hold the series against."""

    def path(self, points: Iterable[Point]) -> str:
        """An SVG polyline's points."""
        return " ".join(f"{self.x.at(x)},{100 - self.y.at(y):.2f}" for x, y in points if y is not None)

    def band(self, series: Series) -> str:
        return self.path(
            [*((x, low) for x, low, _ in series.ranges), *((x, high) for x, _, high in series.ranges[::-1])]
        )


def lines(
    steps: Sequence[str], series: Mapping[str, Sequence[float | None]], x: str, y: str, as_percent: bool = False
) -> Chart | None:
    if len(steps) < 2 or not series:
        return None
    return Chart(
        Axis.of_steps(dict(enumerate(steps)), x),
        Axis.over((value for values in series.values() for value in values), y, as_percent),
        [Series(name, [*enumerate(values)]) for name, values in series.items()],
    )


def against_diagonal(series: Mapping[str, Sequence[Point]], x: str, y: str, as_percent: bool = False) -> Chart | None:
    """Points that would lie on the diagonal if `x` matched `y`."""
    if not (values := [value for points in series.values() for point in points for value in point]):
        return None
    across, up = (Axis.over(values, label, as_percent) for label in (x, y))
    dots = [Series(name, points, "dots") for name, points in series.items()]
    return Chart(across, up, dots, [(end, end) for end in (up.low, up.high)])
