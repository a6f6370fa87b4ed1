"""Learning the Claude agent's prompt."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from prefect import flow

from flows.runner import task_runner
from flows.stages import Stages
from llmevalrec_core.errors import InputError
from llmevalrec_core.gues.episode import Attempt, Episode, Plan
from llmevalrec_core.gues.outcome import Lineage, find_prompt, keep, summarize_search
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.optimize import OptimizeSettings
from llmevalrec_core.store.results import Ref
from tasks.gues import Bench, attempt_block, checked_cases, profile_cases, rehearse, report_search, search_episode
from tasks.inputs import set_scene


@flow(flow_run_name="Optimize the readers' prompt", task_runner=task_runner(), persist_result=False)
def optimize(settings: OptimizeSettings) -> dict[str, Any]:
    """Search for a prompt that predicts real clicks better, and promote it if that holds for other users."""
    dataset = checked_cases(settings)
    origin = Lineage.of(dataset.table("real"), settings)
    bench = Bench.of(set_scene(settings.store, dataset, settings.embedder), origin.start, settings)
    planned = rehearse(bench, origin.start.text, settings)
    if settings.dry_run:
        return {"llm": asdict(planned)}
    _require_budget(planned, settings.max_cost)
    stages = Stages(settings.store, LLMSettings.within(settings))
    (cases,) = stages.map("Profiling", profile_cases, [bench])
    stages.settle()  # Before the search is paid for.
    finding = find_prompt(origin.start.text, cases.table("log"), Mapped(stages, bench, cases), settings)
    usage = stages.settle()
    prompt = keep(finding, origin, settings)
    summary = summarize_search(finding, cases.table("log"), prompt, dataset.facts["notes"], usage, settings)
    report_search(settings, summary)
    return summary.model_dump()


@dataclass(frozen=True)
class Mapped:
    """The search's workers: a task for each episode, and for each prompt on a block."""

    stages: Stages
    bench: Bench
    cases: Ref

    def attempts(self, prompts: Sequence[str], block: int) -> list[Attempt]:
        results = self.stages.map("Scoring prompts", attempt_block, prompts, block, self.bench, self.cases)
        return [Attempt(**result.facts["attempt"]) for result in results]

    def episodes(self, plans: Sequence[Plan]) -> list[Episode]:
        results = self.stages.map("Searching", search_episode, plans, self.bench, self.cases)
        return [Episode(**result.facts["episode"]) for result in results]


def _require_budget(planned: Usage, max_cost: float) -> None:
    """Half a search yields nothing, so it does not start."""
    if planned.cost_usd > max_cost:
        raise InputError(
            f"This search may take {planned.calls:,} calls and ${planned.cost_usd:.2f}, and --max-cost is "
            f"${max_cost:.2f}. Nothing was spent. Raise it, or lower --iterations, --episodes, --steps or --sample."
        )
