"""The simulated readers: profiled, calibrated on the real clicks, and then shown their slates day by day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil
from typing import Any, Self

import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.agents.spec import AgentSpec, make_agent, make_profiler
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, among, has_pools
from llmevalrec_core.evaluation.results import Grading
from llmevalrec_core.llm.questions import Model
from llmevalrec_core.pipeline.inputs import EnvironmentRef, blank_articles, embed_articles
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.simulation.day import answered, click, merged, only
from llmevalrec_core.store.results import Ref, shared
from llmevalrec_core.users.memory import remembering, simulated_clicks
from llmevalrec_core.users.profiles import profiled


@dataclass(frozen=True)
class Shard:
    """The impressions of one in every `count` users of a stored log: the same users, whichever the day."""

    source: Ref[Any]
    table: str
    number: int
    count: int
    days: tuple[date, ...]

    @classmethod
    def split(cls, source: Ref[Any], table: str, size: int, days: Sequence[date] = ()) -> list[Self]:
        """`size` counts the users of the busiest day, or of the whole log where no `days` are named."""
        log: pl.DataFrame = getattr(source.value, table)
        users = log.group_by(DAY if days else True).agg(pl.col("user_id").n_unique())["user_id"].to_list()
        count = ceil(max([1, *users]) / size)  # An empty log is one shard, so that its results have columns.
        return [cls(source, table, number, count, tuple(days)) for number in range(count)]

    def log(self) -> pl.DataFrame:
        log: pl.DataFrame = getattr(self.source.value, self.table)
        log = log.filter(shared(_user_numbers, self.source, self.table) % self.count == self.number)
        return log.filter(DAY.is_in(self.days)) if self.days else log

    def __str__(self) -> str:
        days = " to ".join(dict.fromkeys(map(str, self.days[:1] + self.days[-1:])))
        return (
            f"{days or f'the {self.table}'}{' log' * (self.table == 'real')}, shard {self.number + 1} of {self.count}"
        )


def _user_numbers(source: Ref[Any], table: str) -> pl.Series:
    users: pl.Series = getattr(source.value, table)["user_id"]
    return users.rank("dense") - 1


@dataclass(frozen=True)
class Signals:
    log: pl.DataFrame
    """With each impression's profile."""
    signals: pl.DataFrame
    """The agent's, in a row for each article of each pool, or else for each candidate."""


type Days = list[Ref[Signals]]
"""What has been simulated so far, in order."""


@dataclass(frozen=True)
class Calibrated:
    log: pl.DataFrame
    """The real log, with a held-out `probability` for each candidate."""
    calibration: Calibration
    signals: pl.DataFrame


@dataclass(frozen=True)
class Agents:
    """All that decides the readers' signals."""

    environment: EnvironmentRef
    profiler: AgentSpec
    agent: AgentSpec

    def signals(self, model: Model, log: pl.DataFrame, *, is_real: bool = False) -> tuple[Slates, pl.DataFrame]:
        environment = self.environment.value
        stats = environment.stale_stats if is_real else environment.simulated_stats
        profiles = profiled(Slates(log, environment.catalogue), make_profiler(self.profiler, model))
        slates = Slates(profiles, stats.catalogue)
        return answered(slates, make_agent(self.agent, stats, model).signals(slates.pools))


@dataclass(frozen=True)
class Readers:
    agents: Agents
    real: Ref[Calibrated]
    prompt: str | None = None
    """The name of the Claude agent's."""

    @classmethod
    def prepare(cls, run: Runner, dataset: Ref[Dataset], settings: ReaderSettings) -> Self:
        """Where Claude is the agent, the embedded one reads first. `grading.py` goes on from there."""
        embedding = embed_articles(dataset, settings.embedder)
        # A dry run embeds nothing, but stored embeddings can decide which replies are cached.
        articles = (run.find(embedding) or run(blank_articles(dataset))) if settings.dry_run else run(embedding)
        first = ReaderSettings() if settings.agent == "claude" else settings
        agents = Agents(EnvironmentRef(dataset, articles), AgentSpec.of_profiler(first), AgentSpec.of_agent(first))
        signals = run.map([read_slates(shard, agents) for shard in Shard.split(dataset, "real", settings.shard_size)])
        return cls(agents, run(calibrate(agents.environment, signals)))

    @property
    def environment(self) -> EnvironmentRef:
        return self.agents.environment


@dataclass(frozen=True)
class Simulation:
    readers: Readers
    simulated: Ref[Signals]
    server: str | None = None
    """The ranker that made the slates."""
    grading: Grading | None = None


@step("Read {shard}")
def read_slates(context: Context, shard: Shard, agents: Agents) -> Signals:
    slates, signals = agents.signals(context.model, shard.log(), is_real=shard.table == "real")
    return Signals(slates.log, signals)


@step("Calibrate on the real clicks")
def calibrate(_: Context, environment: EnvironmentRef, shards: list[Ref[Signals]]) -> Calibrated:
    slates, signals = joined(environment, shards)
    shown = signals[slates.in_pools]
    calibration = Calibration.fit(slates, shown)
    probabilities = slates.groups.nest(calibration.probabilities(slates, shown))
    return Calibrated(slates.log.with_columns(probability=probabilities), calibration, signals)


@step("Simulate {shard}")
def simulate_days(
    context: Context, shard: Shard, agents: Agents, real: Ref[Calibrated], earlier: Days, seed: int
) -> Signals:
    """The log gets a `probability` and a sampled `clicked` for each candidate."""
    log, logs, kept = shard.log(), [own.value.log for own in earlier], []
    dataset = agents.environment.dataset.value
    # Only a lift, or the check of one, needs more signals than Claude's.
    wanted = "*" if has_pools(dataset.slates) or dataset.live.height > dataset.real.height else "^(grade|place)$"
    for day in shard.days:
        today = log.filter(DAY.eq(day))
        if logs and today["remembers"].any():
            today = remembering(today, simulated_clicks(*logs))
        slates, signals = agents.signals(context.model, today)
        logs.append(click(slates, signals, real.value.calibration, seed))
        kept.append(signals.select(wanted))
    return Signals(pl.concat(logs[len(earlier) :]), pl.concat(kept))


@step("Simulate the real log")
def simulate_real_log(_: Context, readers: Readers, seed: int) -> Signals:
    """Where it is itself the traffic, the agent has read it already."""
    real, environment = readers.real.value, readers.environment.value
    log = real.log.with_columns(scored=True, remembers=False)
    slates, signals = only(Slates(log, environment.catalogue), real.signals, among(log, environment.dataset.slates))
    return Signals(click(slates, signals, real.calibration, seed), pl.DataFrame())


@step("Join the shards")
def join_shards(_: Context, environment: EnvironmentRef, shards: list[Ref[Signals]]) -> Signals:
    slates, signals = joined(environment, shards)
    return Signals(slates.log, signals)


def joined(environment: EnvironmentRef, shards: Sequence[Ref[Signals]]) -> tuple[Slates, pl.DataFrame]:
    parts = [shard.load() for shard in shards]
    log, signals = pl.concat(part.log for part in parts), pl.concat(part.signals for part in parts)
    return merged(Slates(log, environment.value.catalogue), signals)
