"""What a search starts from, what it leaves in the store, and its summary."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import polars as pl

from llmevalrec_core.data.tables import IMPRESSION
from llmevalrec_core.gues.episode import Episode
from llmevalrec_core.gues.finding import Finding
from llmevalrec_core.gues.problem import mean_loss
from llmevalrec_core.gues.search import Iteration
from llmevalrec_core.gues.split import HELD_OUT
from llmevalrec_core.gues.versions import Prompts, Version
from llmevalrec_core.report.prompt_words import proposals_note, search_answer
from llmevalrec_core.settings.optimize import OptimizeSettings, SearchSettings
from llmevalrec_core.store.results import digest


@dataclass(frozen=True)
class Origin:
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


def keep(finding: Finding, origin: Origin, settings: OptimizeSettings) -> dict[str, Any]:
    """Stores a tested winner, and promotes it if it beat the promoted prompt. Returns the summary's `prompt`."""
    prompts, start = Prompts(settings.store), origin.start.name
    name = f"p-{digest(start, origin.search, finding.winner)[:8]}" if finding.test else start
    if finding.test:
        lineage = {
            "parent": start,
            "created": datetime.now(UTC),
            "search": origin.search,
            "seen_until": origin.seen_until,
        }
        scores = {"model": settings.models.reader, "loss": settings.loss, "test": finding.test}
        prompts.add(Version.model_validate({"name": name, "text": finding.winner, **lineage, **scores}))
    promotions = prompts.promotions()
    is_new = name not in [*promotions.promoted, *promotions.undone]  # A rerun must not overrule `llmevalrec prompts`.
    if finding.is_better and settings.promote and promotions.current == start and is_new:
        prompts.promote(name)
    return {"start": start, "winner": name, "promoted": prompts.promotions().current}


def summarize_search(
    finding: Finding, cases: pl.DataFrame, outcome: dict[str, Any], settings: OptimizeSettings
) -> dict[str, Any]:
    """`outcome` holds the summary's `prompt`, `notes` and `llm`."""
    steps = [step for iteration in finding.iterations for episode in iteration.episodes for step in episode.steps]
    rejected = Counter(step.flaw for step in steps if step.flaw)
    blocks = cases["block"].value_counts().sort("block")["count"].to_list()
    summary = {
        **outcome,
        "loss": settings.loss,
        "models": settings.models.model_dump(include={"reader", "optimizer"}),
        "test": finding.test,
        "proposals": {"accepted": len(steps) - rejected.total(), "rejected": dict(rejected)},
        "split": {"searched": sum(blocks[1:]), "held_out": blocks[0], "blocks": blocks[1:]},
        "texts": {"start": finding.start, "winner": finding.winner},
        "iterations": [_iteration(iteration, _labels(finding)) for iteration in finding.iterations],
    }
    notes = [*outcome["notes"], proposals_note(summary["proposals"])]
    return {"answer": search_answer(summary), **summary, "notes": notes}


def _labels(finding: Finding) -> dict[str, str]:
    """Each prompt goes by the iteration, episode and step that first proposed it."""
    labels = {finding.start: "start"}
    for episode in (episode for iteration in finding.iterations for episode in iteration.episodes):
        for number, step in enumerate(episode.steps, 1):
            labels.setdefault(step.proposal or "", f"{episode.plan.iteration}.{episode.plan.episode}.{number}")
    return labels


def _iteration(iteration: Iteration, labels: dict[str, str]) -> dict[str, Any]:
    return {
        "episodes": [_episode(episode) for episode in iteration.episodes],
        "race": [
            {labels[prompt]: loss if loss < math.inf else None for prompt, loss in standing.items()}
            for standing in iteration.standings
        ],
        "winner": labels[iteration.winner],
    }


def _episode(episode: Episode) -> dict[str, Any]:
    steps = [
        step.model_dump(exclude={"feedback"}) | {"loss": mean_loss([step.feedback]) if step.feedback else None}
        for step in episode.steps
    ]
    return {"instruction": episode.plan.instruction, "loss": mean_loss([episode.plan.feedback]), "steps": steps}
