"""The prompt search's tasks."""

from dataclasses import asdict, dataclass
from typing import Self

import polars as pl

from llmevalrec_core.agents.spec import AgentSpec, make_agent, make_profiler
from llmevalrec_core.data.articles import read_articles
from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.gues.clicks import ClickProblem, DryRunProblem
from llmevalrec_core.gues.episode import Plan, run_episode
from llmevalrec_core.gues.optimizer import Optimizer, OptimizerSpec
from llmevalrec_core.gues.outcome import find_prompt
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.gues.search import LocalWorkers
from llmevalrec_core.gues.split import search_dataset
from llmevalrec_core.gues.versions import Version
from llmevalrec_core.llm.door import Door
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.report.outputs import check_out, search_files
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.optimize import CaseSettings, Loss, OptimizeSettings
from llmevalrec_core.simulation.dataset import inputs_fingerprint
from llmevalrec_core.store.results import Ref, Result, stored
from llmevalrec_core.users.profiles import profiled
from tasks.loading import Scene, load_environment, load_table
from tasks.publishing import publish
from tasks.step import action, step


@dataclass(frozen=True)
class Bench:
    """What prompts are tried on, and by whom."""

    scene: Scene
    profiler: AgentSpec
    agent: AgentSpec
    """With the starting prompt."""
    loss: Loss
    brief: OptimizerSpec

    @classmethod
    def of(cls, scene: Scene, start: Version, settings: OptimizeSettings) -> Self:
        brief = OptimizerSpec.of(settings.models.optimizer, settings.max_length)
        return cls(
            scene, AgentSpec.of_profiler(settings), AgentSpec.of_agent(settings, start.text), settings.loss, brief
        )

    def profiled(self, door: Door) -> pl.DataFrame:
        environment = load_environment(self.scene)
        log = profiled(Slates(environment.dataset.real, environment.catalogue), make_profiler(self.profiler, door))
        return log.drop_nulls("topics")

    def problem(self, cases: pl.DataFrame, door: Door) -> ClickProblem:
        environment = load_environment(self.scene)
        return ClickProblem(
            Slates(cases, environment.catalogue),
            lambda prompt: make_agent(self.agent.with_template(prompt), environment.real_stats, door),
            self.loss,
        )


def checked_cases(settings: OptimizeSettings) -> Ref:
    """A dataset of the impressions to search and test on. Raises for any bad input."""
    check_out(settings.out, [settings.news, settings.clicks])
    content = inputs_fingerprint(settings.news, settings.clicks)
    return store_cases(settings.store, CaseSettings.within(settings), content)


@stored
def store_cases(store: str, settings: CaseSettings, content: str) -> Result:
    dataset = search_dataset(read_articles(settings.news, settings), read_clicks(settings.clicks, settings), settings)
    return Result(dataset.tables(), {"notes": dataset.notes})


@action("Plan the cost")
def rehearse(bench: Bench, start: str, settings: OptimizeSettings) -> Usage:
    """What the search has yet to pay for, found by a dry run of all of it."""
    door = Door(settings.store, LLMSettings.within(settings).model_copy(update={"dry_run": True}))
    cases = bench.profiled(door)
    problem = DryRunProblem(bench.problem(cases, door), lambda: door.usage.calls)
    find_prompt(start, cases, LocalWorkers(problem, Optimizer(door, bench.brief)), settings)
    return door.usage


@step("Profile the readers")
def profile_cases(store: str, bench: Bench, *, llm: LLMSettings) -> Result:
    door = Door(store, llm)
    return Result({"log": bench.profiled(door)}, {"llm": asdict(door.usage)})


@step("Score a prompt on block {block}")
def attempt_block(store: str, prompt: str, block: int, bench: Bench, cases: Ref, *, llm: LLMSettings) -> Result:
    # A proposal that makes the reader fail loses. It does not end the run.
    door = Door(store, llm, forgives=prompt not in bench.agent.prompts)
    attempt = bench.problem(load_table(cases, "log"), door).attempt(prompt, block)
    return Result(facts={"attempt": attempt.model_dump(), "llm": asdict(door.usage)})


@step("Iteration {plan.iteration}, episode {plan.episode}")
def search_episode(store: str, plan: Plan, bench: Bench, cases: Ref, *, llm: LLMSettings) -> Result:
    door = Door(store, llm, forgives=True)
    episode = run_episode(plan, bench.problem(load_table(cases, "log"), door), Optimizer(door, bench.brief))
    return Result(facts={"episode": episode.model_dump(), "llm": asdict(door.usage)})


@action("Publish the report")
def report_search(settings: OptimizeSettings, summary: SearchSummary) -> None:
    publish("optimize", settings, summary, search_files(summary))
