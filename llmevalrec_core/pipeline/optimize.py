"""GUES: learning the Claude agent's prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from llmevalrec_core.agents.spec import AgentSpec, make_agent, make_profiler
from llmevalrec_core.data.articles import read_articles
from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import InputError
from llmevalrec_core.evaluation.results import CostPlan
from llmevalrec_core.gues.clicks import ClickProblem, DryRunProblem
from llmevalrec_core.gues.episode import Attempt, Episode, Plan, run_episode
from llmevalrec_core.gues.optimizer import Optimizer, OptimizerSpec
from llmevalrec_core.gues.outcome import Lineage, find_prompt, keep, summarize_search
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.gues.search import LocalWorkers
from llmevalrec_core.gues.split import search_dataset
from llmevalrec_core.llm.model import CachedModel
from llmevalrec_core.llm.questions import Model
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.nights.window import window_files
from llmevalrec_core.pipeline.inputs import EnvironmentRef, embed_articles
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.settings.optimize import CaseSettings, Loss, OptimizeSettings, RelearnSettings
from llmevalrec_core.simulation.dataset import Dataset, inputs_fingerprint
from llmevalrec_core.store.results import Ref
from llmevalrec_core.users.profiles import profiled


def optimize(run: Runner, settings: OptimizeSettings) -> SearchSummary | CostPlan:
    dataset = checked_cases(run, settings)
    lineage = Lineage.of(dataset.value.real, settings)
    search = Search(
        EnvironmentRef(dataset, run(embed_articles(dataset, settings.embedder))),
        AgentSpec.of_profiler(settings),
        AgentSpec.of_agent(settings, lineage.start.text),
        OptimizerSpec.of(settings.models.optimizer, settings.max_length),
        settings.loss,
    )
    planned = _plan(run, search, lineage.start.text, settings)
    if settings.dry_run:
        return CostPlan(llm=planned)
    if planned.cost_usd > settings.max_cost:  # Half a search yields nothing, so it does not start.
        raise InputError(
            f"This search may take {planned.calls:,} calls and ${planned.cost_usd:.2f}, and --max-cost is "
            f"${settings.max_cost:.2f}. Nothing was spent. Raise it, or lower --iterations, --episodes, --steps or "
            "--sample."
        )
    cases = run(profile_cases(search))
    run.settle()  # Before the search is paid for.
    finding = find_prompt(lineage.start.text, cases.value, MappedWorkers(run, search, cases), settings)
    usage = run.settle()
    return summarize_search(
        finding, cases.value, keep(finding, lineage, settings), dataset.value.notes, usage, settings
    )


def relearn(run: Runner, settings: RelearnSettings, day: date) -> SearchSummary | CostPlan:
    files = window_files(settings, day)
    return optimize(
        run, OptimizeSettings.within(settings).model_copy(update={**files, "columns": {}, "time_format": None})
    )


def checked_cases(run: Runner, settings: OptimizeSettings) -> Ref[Dataset]:
    """The impressions to search and test on. Raises for any bad input."""
    return run(read_cases(CaseSettings.within(settings), inputs_fingerprint(settings.news, settings.clicks)))


@dataclass(frozen=True)
class Search:
    """What prompts are tried on, and by whom."""

    environment: EnvironmentRef
    profiler: AgentSpec
    agent: AgentSpec
    """With the starting prompt."""
    optimizer: OptimizerSpec
    loss: Loss

    def cases(self, model: Model) -> pl.DataFrame:
        environment = self.environment.value
        slates = Slates(environment.dataset.real, environment.catalogue)
        return profiled(slates, make_profiler(self.profiler, model)).drop_nulls("topics")

    def problem(self, cases: pl.DataFrame, model: Model) -> ClickProblem:
        environment = self.environment.value
        return ClickProblem(
            Slates(cases, environment.catalogue),
            lambda prompt: make_agent(self.agent.with_template(prompt), environment.real_stats, model),
            self.loss,
        )


@dataclass(frozen=True)
class MappedWorkers:
    """A task for each episode, and for each prompt on a block."""

    run: Runner
    search: Search
    cases: Ref[pl.DataFrame]

    def attempts(self, prompts: Sequence[str], block: int) -> list[Attempt]:
        calls = [attempt_block(prompt, block, self.search, self.cases) for prompt in prompts]
        return [attempt.load() for attempt in self.run.map(calls)]

    def episodes(self, plans: Sequence[Plan]) -> list[Episode]:
        calls = [search_episode(plan, self.search, self.cases) for plan in plans]
        return [episode.load() for episode in self.run.map(calls)]


def _plan(run: Runner, search: Search, start: str, settings: OptimizeSettings) -> Usage:
    """What the search has yet to pay for, found by a dry run of all of it."""
    model = CachedModel(settings.store, run.llm.model_copy(update={"dry_run": True}), run.claude.budget.payer)
    cases = search.cases(model)
    problem = DryRunProblem(search.problem(cases, model), lambda: len(model.planned))
    find_prompt(start, cases, LocalWorkers(problem, Optimizer(model, search.optimizer)), settings)
    return sum(model.planned.values(), model.asked)


@step("Read the real clicks")
def read_cases(_: Context, settings: CaseSettings, content: str) -> Dataset:
    return search_dataset(read_articles(settings.news, settings), read_clicks(settings.clicks, settings), settings)


@step("Profile the readers")
def profile_cases(context: Context, search: Search) -> pl.DataFrame:
    return search.cases(context.model)


@step("Score a prompt on block {block}")
def attempt_block(context: Context, prompt: str, block: int, search: Search, cases: Ref[pl.DataFrame]) -> Attempt:
    # A proposal that makes the reader fail loses. It does not end the run.
    context.model.may_fail = prompt not in search.agent.prompts
    return search.problem(cases.value, context.model).attempt(prompt, block)


@step("Iteration {plan.iteration}, episode {plan.episode}")
def search_episode(context: Context, plan: Plan, search: Search, cases: Ref[pl.DataFrame]) -> Episode:
    context.model.may_fail = True
    return run_episode(plan, search.problem(cases.value, context.model), Optimizer(context.model, search.optimizer))
