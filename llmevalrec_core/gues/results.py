"""The summary of a prompt search."""

from llmevalrec_core.evaluation.results import Figure, Section, Summary, Verdict
from llmevalrec_core.evaluation.wording import signed

FIGURE_NAMES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1", "auc": "AUC"}


class Change(Section):
    before: Figure
    after: Figure
    difference: Figure


class HeldOutTest(Section):
    """The winner against the starting prompt, on users that the search never saw."""

    verdict: Verdict
    impressions: int
    figures: dict[str, Change]


class PromptNames(Section):
    start: str
    winner: str
    promoted: str


class Proposals(Section):
    accepted: int
    rejected: dict[str, int]
    """By flaw."""


class SplitSizes(Section):
    """In impressions."""

    searched: int
    held_out: int
    blocks: list[int]


class StepSummary(Section):
    insights: list[str]
    proposal: str | None
    flaw: str | None
    loss: float | None


class EpisodeSummary(Section):
    instruction: str | None
    loss: float
    steps: list[StepSummary]


class IterationSummary(Section):
    """A prompt goes by the iteration, episode and step that first proposed it, such as 1.2.1."""

    episodes: list[EpisodeSummary]
    race: list[dict[str, float | None]]
    """The prompts' losses after each block, best first."""
    winner: str


class SearchSummary(Summary):
    prompt: PromptNames
    loss: str
    models: dict[str, str]
    test: HeldOutTest | None
    """None where the starting prompt won, and left nothing to test."""
    proposals: Proposals
    split: SplitSizes
    texts: dict[str, str]
    iterations: list[IterationSummary]

    @property
    def answer(self) -> str:
        start, winner, promoted = self.prompt.start, self.prompt.winner, self.prompt.promoted
        kept = f"The promoted prompt is still {promoted}."
        if self.test is None:
            return f"No proposal beat {start} in the search. {kept}"
        if self.test.verdict == "withheld":
            return f"The search's winner, {winner}, got too few usable replies to be tested. {kept}"
        change = self.test.figures[self.loss].difference
        gain = f"{signed(change.value)} {FIGURE_NAMES[self.loss]} ({signed(change.low)} to {signed(change.high)})"
        if self.test.verdict != "better":
            return f"The search's winner, {winner}, did not beat {start} on users that it never saw: {gain}. {kept}"
        fate = "It is promoted." if promoted == winner else f"{kept} `llmevalrec prompts --use {winner}` changes that."
        return f"{winner} beats {start} on users that the search never saw: {gain}. {fate}"
