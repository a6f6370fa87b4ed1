"""Profiling readers, having them appraise slates, and turning that into clicks."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from math import ceil

import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.agents.spec import AgentSpec, make_agent, make_profiler
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.llm.door import Door
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.simulation.day import answered, click, merged
from llmevalrec_core.store.results import Ref, Result
from llmevalrec_core.users.memory import memory_after, remembering
from llmevalrec_core.users.profiles import profiled
from tasks.loading import Scene, load_catalogue, load_environment, load_table, shared
from tasks.step import step


@dataclass(frozen=True)
class Shard:
    """The impressions of one in every `count` users of a stored log: the same users, whichever the day."""

    source: Ref
    table: str
    number: int = 0
    count: int = 1
    day: str | None = None

    @classmethod
    def split(cls, source: Ref, table: str, users: int, size: int) -> list[Shard]:
        """A log with no users is one empty shard, so that its results still have their columns."""
        count = max(ceil(users / size), 1)
        return [cls(source, table, number, count) for number in range(count)]

    def on(self, day: str) -> Shard:
        return replace(self, day=day)

    def log(self, memory: Ref | None) -> pl.DataFrame:
        """With the simulated clicks that its readers remember."""
        log = load_table(self.source, self.table).filter(_users(self.source, self.table) % self.count == self.number)
        log = log.filter(DAY.eq(date.fromisoformat(self.day))) if self.day else log
        return remembering(log, memory.table("memory")) if memory else log

    def __str__(self) -> str:
        return f"shard {self.number + 1} of {self.count}, {self.day or self.table}"


@shared
def _users(source: Ref, table: str) -> pl.Series:
    return load_table(source, table)["user_id"].rank("dense") - 1


@step("Recall clicks for {shard}")
def recall_clicks(store: str, shard: Shard, memory: Ref | None) -> Result:
    slates = shard.log(memory)
    return Result({"slates": slates}, {"users": slates["user_id"].n_unique()})


@step("Profile {shard}")
def profile_users(
    store: str, shard: Shard, memory: Ref | None, articles: Ref, role: AgentSpec, *, llm: LLMSettings
) -> Result:
    door = Door(store, llm)
    log = profiled(Slates(shard.log(memory), load_catalogue(articles)), make_profiler(role, door))
    return Result({"log": log}, {"llm": asdict(door.usage), "shard": str(shard)})


@step("Appraise {profiles.facts[shard]}")
def appraise_slates(
    store: str, profiles: Ref, scene: Scene, role: AgentSpec, real: bool, *, llm: LLMSettings
) -> Result:
    environment, door = load_environment(scene), Door(store, llm)
    stats = environment.real_stats if real else environment.simulated_stats
    slates = Slates(profiles.table("log"), stats.catalogue)
    slates, signals = answered(slates, make_agent(role, stats, door).signals(slates))
    return Result({"log": slates.log, "signals": signals}, {"llm": asdict(door.usage)})


@step("Calibrate on real clicks")
def calibrate(store: str, scene: Scene, shards: list[Ref]) -> Result:
    """Fits the calibration, and gives the real log its held-out probabilities."""
    slates, signals = load_appraised(scene, shards)
    calibration = Calibration.fit(slates, signals)
    log = slates.log.with_columns(probability=slates.groups.nest(calibration.probabilities(slates, signals)))
    return Result({"log": log, "calibration": pl.DataFrame({"json": [calibration.model_dump_json()]})})


@step("Sample clicks")
def close_day(
    store: str, scene: Scene, shards: list[Ref], calibration: Ref, seed: int, yesterday: Ref | None
) -> Result:
    slates, signals = load_appraised(scene, shards)
    log = click(slates, signals, Calibration.model_validate_json(calibration.table("calibration").item()), seed)
    memory = memory_after(log, yesterday)
    return Result({"log": log, "memory": memory, "grades": signals.select("^(grade|place)$")})


@step("Join the days")
def join_days(store: str, scene: Scene, days: list[Ref]) -> Result:
    slates, grades = load_appraised(scene, days, "grades")
    return Result({"log": slates.log, "grades": grades})


def load_appraised(scene: Scene, shards: list[Ref], table: str = "signals") -> tuple[Slates, pl.DataFrame]:
    log, signals = (pl.concat(shard.table(name) for shard in shards) for name in ("log", table))
    return merged(Slates(log, load_environment(scene).catalogue), signals)
