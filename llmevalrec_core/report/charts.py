"""Charts as inline SVG."""

import io
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#8c6d31", "#222222"]
VERDICT_COLOURS = {"better": "#12794a", "worse": "#b3261e"}
GREY = "#68707a"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "llmevalrec",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}

_drawing = threading.Lock()  # matplotlib's style is global


@dataclass
class Chart:
    """Once drawn, a template can show it as it is."""

    axes: Axes
    svg: str = ""

    def __html__(self) -> str:
        return Markup(self.svg)


@contextmanager
def drawing(width: float = 8, height: float = 3) -> Iterator[Chart]:
    with _drawing, matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        chart = Chart(figure.subplots())
        yield chart
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        chart.svg = text.getvalue()[text.getvalue().index("<svg") :]


def intervals(rows: Mapping[str, Mapping[str, Any]], axis: str, zero: bool = True) -> Chart:
    """A dot and a bar for each row's `value`, `low` and `high`, coloured by its `verdict` if it has one."""
    with drawing(height=0.8 + 0.34 * len(rows)) as chart:
        if zero:
            chart.axes.axvline(0, color=GREY, linewidth=1, linestyle=":")
        for place, row in enumerate(rows.values()):
            colour = VERDICT_COLOURS.get(row.get("verdict", ""), GREY)
            chart.axes.plot([row["low"], row["high"]], [place, place], color=colour, linewidth=2.5)
            chart.axes.plot([row["value"]], [place], "o", color=colour)
        chart.axes.set_yticks(range(len(rows)), [_short(name) for name in rows])
        chart.axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5))
    return chart


def lines(steps: Sequence[str], series: Mapping[str, Sequence[float]], axis: str) -> Chart:
    with drawing(height=max(3, 0.25 * len(series))) as chart:
        drawn = [
            chart.axes.plot(
                values,
                "o-" if number < len(PALETTE) else "s--",
                color=PALETTE[number % len(PALETTE)],
                markersize=4,
            )[0]
            for number, values in enumerate(series.values())
        ]
        every = 1 + len(steps) // 8
        chart.axes.set_xticks(range(0, len(steps), every), steps[::every])
        chart.axes.set(ylabel=axis)
        chart.axes.legend(drawn, map(_short, series), loc="center left", bbox_to_anchor=(1, 0.5))
    return chart


def profiles(names: Sequence[str], series: Mapping[str, Sequence[float]], axis: str) -> Chart:
    """A row for each name, and a line down the rows for each series. The others are held against the first."""
    with drawing(height=max(2, 0.8 + 0.28 * len(names))) as chart:
        for number, (title, values) in enumerate(series.items()):
            colour, width = (PALETTE[number - 1], 1) if number else (PALETTE[-1], 2.5)
            chart.axes.plot(values, range(len(names)), "o-", color=colour, linewidth=width, markersize=4, label=title)
        chart.axes.set_yticks(range(len(names)), [_short(name) for name in names])
        chart.axes.set(xlabel=axis, ylim=(len(names) - 0.5, -0.5))
        chart.axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return chart


def against_diagonal(points: Mapping[str, Sequence[tuple[float, float]]], x: str, y: str) -> Chart:
    """Points that would lie on the diagonal if `x` matched `y`."""
    with drawing(width=4.6 if len(points) == 1 else 7, height=3.8) as chart:
        values = [value for group in points.values() for point in group for value in point]
        ends = [min(values), max(values)]
        chart.axes.plot(ends, ends, color=GREY, linewidth=1, linestyle=":")
        drawn = [
            chart.axes.scatter(*zip(*group, strict=True), color=colour, marker=marker, s=26)  # type: ignore[misc]
            for group, colour, marker in zip(points.values(), PALETTE, "osD^vPX*h", strict=False)
        ]
        chart.axes.set(xlabel=x, ylabel=y)
        if len(points) > 1:
            chart.axes.legend(drawn, points, loc="center left", bbox_to_anchor=(1, 0.5))
    return chart


def _short(name: str) -> str:
    return name if len(name) <= 28 else f"{name[:27]}\u2026"
