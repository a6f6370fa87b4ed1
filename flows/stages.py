"""Runs a stage's tasks side by side, shows its progress, and keeps the account of what it spent."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from prefect import Task
from prefect.futures import PrefectFuture
from rich.progress import track

from flows.runner import WORKERS
from flows.terminal import stderr
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store.results import Ref


def gather(title: str, futures: Sequence[PrefectFuture[Ref]]) -> list[Ref]:
    shown = track(futures, title, console=stderr, transient=True, disable=not stderr.is_terminal)
    return [future.result() for future in shown]


@dataclass
class Stages:
    store: str
    settings: LLMSettings
    usage: Usage = field(default_factory=Usage)

    def map(self, title: str, step: Task[..., Ref], items: Sequence[object], *shared: object) -> list[Ref]:
        """Calls `step(store, item, *shared, llm=share)` for each item. Its facts give its usage, as `llm`."""
        share = {
            "max_cost": (self.settings.max_cost - self.usage.cost_usd) / len(items),
            "in_flight": max(self.settings.in_flight // min(len(items), WORKERS), 1),
        }
        llm = self.settings.model_copy(update=share)
        results = gather(title, [step.submit(self.store, item, *shared, llm=llm) for item in items])
        for result in results:
            usage = Usage(**result.facts["llm"])
            self.usage += usage if result.fresh else usage.replayed()
        return results
