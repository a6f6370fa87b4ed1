"""A whole search: the test of its winner on users that it never saw, what it leaves in the store, and its summary."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.data.tables import IMPRESSION
from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.evaluation.intervals import Resampler, interval, verdict
from llmevalrec_core.gues.clicks import agreement
from llmevalrec_core.gues.episode import Attempt, Episode, mean_loss
from llmevalrec_core.gues.results import (
    Change,
    EpisodeSummary,
    HeldOutTest,
    IterationSummary,
    PromptNames,
    Proposals,
    SearchSummary,
    SplitSizes,
    StepSummary,
)
from llmevalrec_core.gues.search import Iteration, Workers, search
from llmevalrec_core.gues.split import HELD_OUT
from llmevalrec_core.gues.versions import Prompts, Version
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.optimize import OptimizeSettings, SearchSettings
from llmevalrec_core.store.results import digest


@dataclass(frozen=True)
class SearchResult:
    start: str
    iterations: list[Iteration]
    test: HeldOutTest | None
    """None where the starting prompt won, and left nothing to test."""

    @property
    def winner(self) -> str:
        return self.iterations[-1].winner

    @property
    def is_better(self) -> bool:
        return self.test is not None and self.test.verdict == "better"


def find_prompt(start: str, cases: pl.DataFrame, workers: Workers, settings: SearchSettings) -> SearchResult:
    iterations = search(start, int(cases["block"].to_numpy().max()) + 1, workers, settings)
    if (winner := iterations[-1].winner) == start:
        return SearchResult(start, iterations, None)
    before, after = workers.attempts([start, winner], HELD_OUT)
    return SearchResult(start, iterations, compare(cases.filter(block=HELD_OUT), before, after, settings))


def compare(log: pl.DataFrame, before: Attempt, after: Attempt, settings: SearchSettings) -> HeldOutTest:
    """The paper's Table 3 and AUC, on the impressions that both prompts answered. Only the loss decides."""
    old, new = agreement(log, before.outputs), agreement(log, after.outputs)
    columns = np.hstack([old.to_numpy(), new.to_numpy(), (new - old).to_numpy()])
    means = Resampler(log["user_id"], settings.seed).mean(columns)
    values, margins = means.value.reshape(3, -1), means.margin().reshape(3, -1)

    def change(column: int) -> Change:
        before, after, difference = map(
            interval, values[:, column].tolist(), margins[:, column].tolist(), (0, 0, -1), strict=True
        )
        return Change(before=before, after=after, difference=difference)

    figures = {name: change(column) for column, name in enumerate(old.columns)}
    gain, sound = figures[settings.loss].difference, means.users >= MIN_REAL_USERS and mean_loss([after]) < math.inf
    return HeldOutTest(
        verdict=verdict(gain.low, gain.high) if sound else "withheld",
        impressions=int(np.isfinite(columns[:, -1]).sum()),
        figures=figures,
    )


@dataclass(frozen=True)
class Lineage:
    """What a search starts from."""

    start: Version
    search: str
    """Tells this search from one on other clicks or with other settings."""
    seen_until: datetime

    @classmethod
    def of(cls, cases: pl.DataFrame, settings: OptimizeSettings) -> Self:
        labels = cases.select(*IMPRESSION, "candidates", "clicked").write_json()
        search = digest(labels, SearchSettings.within(settings), settings.models.reader, settings.models.optimizer)
        prompts = Prompts(settings.store)
        start = prompts.chosen(settings.prompt)
        # A rerun of a search that got as far as promoting must repeat it, not pay for another from its winner.
        if start.search == search and not settings.prompt:
            start = prompts.chosen(start.parent)
        newest = cases.filter(pl.col("block") != HELD_OUT)["time"].sort()[-1].astimezone(UTC)
        return cls(start, search, max(newest, start.seen_until or newest))


def keep(result: SearchResult, lineage: Lineage, settings: OptimizeSettings) -> PromptNames:
    """Stores a tested winner, and promotes it if it beat the promoted prompt."""
    prompts, start = Prompts(settings.store), lineage.start.name
    name = f"p-{digest(start, lineage.search, result.winner)[:8]}" if result.test else start
    if result.test:
        version = Version(
            name=name,
            text=result.winner,
            parent=start,
            created=datetime.now(UTC),
            search=lineage.search,
            seen_until=lineage.seen_until,
            model=settings.models.reader,
            loss=settings.loss,
            test=result.test,
        )
        prompts.add(version)
    promotions = prompts.promotions()
    is_new = name not in [*promotions.promoted, *promotions.undone]  # A rerun must not overrule `llmevalrec prompts`.
    if result.is_better and settings.promote and promotions.current == start and is_new:
        prompts.promote(name)
    return PromptNames(start=start, winner=name, promoted=prompts.promotions().current)


def summarize_search(
    result: SearchResult,
    cases: pl.DataFrame,
    prompt: PromptNames,
    notes: list[str],
    llm: Usage,
    settings: OptimizeSettings,
) -> SearchSummary:
    steps = [step for iteration in result.iterations for episode in iteration.episodes for step in episode.steps]
    flaws = Counter(step.flaw for step in steps if step.flaw)
    accepted, rejected = len(steps) - flaws.total(), "".join(f", {n} rejected ({flaw})" for flaw, n in flaws.items())
    held_out, *blocks = cases["block"].value_counts().sort("block")["count"]
    return SearchSummary(
        notes=[*notes, f"Proposals: {accepted} accepted{rejected}."],
        llm=llm,
        prompt=prompt,
        loss=settings.loss,
        models=settings.models.model_dump(include={"reader", "optimizer"}),
        test=result.test,
        proposals=Proposals(accepted=accepted, rejected=flaws),
        split=SplitSizes(searched=sum(blocks), held_out=held_out, blocks=blocks),
        texts={"start": result.start, "winner": result.winner},
        iterations=[_iteration(iteration, _labels(result)) for iteration in result.iterations],
    )


def _labels(result: SearchResult) -> dict[str, str]:
    labels = {result.start: "start"}
    for episode in (episode for iteration in result.iterations for episode in iteration.episodes):
        for number, step in enumerate(episode.steps, 1):
            labels.setdefault(step.proposal or "", f"{episode.plan.iteration}.{episode.plan.episode}.{number}")
    return labels


def _iteration(iteration: Iteration, labels: dict[str, str]) -> IterationSummary:
    race = [
        {labels[prompt]: loss if loss < math.inf else None for prompt, loss in standing.items()}
        for standing in iteration.standings
    ]
    return IterationSummary(episodes=[*map(_episode, iteration.episodes)], race=race, winner=labels[iteration.winner])


def _episode(episode: Episode) -> EpisodeSummary:
    steps = [
        StepSummary(**step.model_dump(exclude={"feedback"}), loss=mean_loss([step.feedback]) if step.feedback else None)
        for step in episode.steps
    ]
    return EpisodeSummary(instruction=episode.plan.instruction, loss=mean_loss([episode.plan.feedback]), steps=steps)
