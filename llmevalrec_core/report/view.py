"""What is shown of a summary. The report, the Markdown artifact and the terminal are three layouts of one `View`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from llmevalrec_core.evaluation.results import Figure, Summary
from llmevalrec_core.evaluation.wording import counted
from llmevalrec_core.report.charts import Axis, Chart

type Format = Callable[[float | None], str]

ORDER = ["better", "undecided", "worse", "withheld", "failed"]


def interval(figure: Figure, show: Format) -> str:
    return f"{show(figure.low)} to {show(figure.high)}"


def cells(figure: Figure | None, show: Format) -> tuple[str, str]:
    """The value and the interval."""
    return (show(figure.value), interval(figure, show)) if figure else ("", "")


def scored(what: str, count: int, skipped: Mapping[str, int], done: str = "scored") -> str:
    return f"{what}: {count:,} {done}{''.join(f', {n:,} skipped ({reason})' for reason, n in skipped.items())}."


@dataclass(frozen=True)
class Table:
    """The first column holds names, and the others figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Row:
    """The verdict on one challenger."""

    name: str
    verdict: str
    figure: Figure | None
    next_step: str
    aside: str = ""
    """For the terminal and the artifact. The report has it further down."""


@dataclass(frozen=True)
class Decision:
    challengers: Sequence[Row]
    errors: Mapping[str, str]
    show: Format
    label: str
    """Of the figures."""
    meaning: str
    """What the figures say, for someone who does not know the metric."""
    heading: str = "What next"

    @property
    def rows(self) -> list[Row]:
        """The best first."""
        failed = [Row(name, "failed", None, f"Fix it, and run again. {error}") for name, error in self.errors.items()]
        return sorted(
            [*self.challengers, *failed],
            key=lambda row: (ORDER.index(row.verdict), -((row.figure and row.figure.value) or 0)),
        )

    @property
    def axis(self) -> Axis:
        figures = [row.figure for row in self.challengers if row.figure]
        ends = [end for figure in figures for end in (figure.low, figure.high, figure.actual)]
        return Axis.over([0, *ends], self.label, as_percent="%" in self.show(0))

    @property
    def table(self) -> Table:
        rows = [(row.name, row.verdict, *cells(row.figure, self.show)) for row in self.rows]
        return Table(["Challenger", "Verdict", self.label, "95% interval"], rows)


@dataclass(frozen=True)
class Confidence:
    """How far the decision can be trusted."""

    grade: str
    why: str
    is_sound: bool = False


@dataclass(frozen=True)
class View:
    title: str
    template: str
    summary: Summary
    decision: Decision
    trust: Confidence
    counts: Sequence[str]
    """What was scored, and what was left out."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    charts: Mapping[str, Chart | None] = field(default_factory=dict)
    """Only the report has these."""

    @property
    def cost(self) -> str:
        llm = self.summary.llm
        if not llm.calls + llm.cached:
            return "No call to Claude."
        return f"{counted(llm.calls, 'call')} to Claude, {llm.cached:,} cached, {llm.failed:,} failed."

    @property
    def dollars(self) -> str:
        cost = self.summary.llm.cost_usd
        return "under $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"
