"""Profiling readers, having them appraise slates, and turning that into clicks."""

from dataclasses import asdict, dataclass
from datetime import date
from math import ceil

import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.agents.cast import Role, cast_agent, cast_profiler
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, clicks_of
from llmevalrec_core.llm.door import Door
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.simulation.day import answered, click, merged
from llmevalrec_core.store.results import Ref, Result
from llmevalrec_core.users.memory import remembering
from llmevalrec_core.users.profiles import profiled
from tasks.loading import Scene, load_study, load_table, load_world
from tasks.step import step


@dataclass(frozen=True)
class Shard:
    """The impressions of some consecutive users of a stored log."""

    source: Ref
    table: str
    first: int
    size: int

    @classmethod
    def split(cls, source: Ref, table: str, users: int, size: int) -> list["Shard"]:
        """Of even size. A log with no users is one empty shard, so that its results still have their columns."""
        users = max(users, 1)
        size = ceil(users / ceil(users / size))
        return [cls(source, table, first, size) for first in range(0, users, size)]

    def log(self) -> pl.DataFrame:
        number = pl.col("user_id").rank("dense") - 1
        return load_table(self.source, self.table).filter(number.is_between(self.first, self.first + self.size - 1))


@step("Leave articles unembedded")
def blank_articles(store: str, study: Ref) -> Result:
    """Enough for a dry run, whose prompts need only the text."""
    vector = pl.lit([0], pl.Array(pl.Float16, 1))
    return Result({"articles": load_study(study).articles.with_columns(vector=vector, topic=pl.lit(""))})


@step("Open {day}")
def open_day(store: str, study: Ref, day: str, yesterday: Ref | None) -> Result:
    """The day's slates, with what their readers remember of the days before."""
    slates = load_study(study).slates.filter(DAY.eq(date.fromisoformat(day)))
    if yesterday:
        slates = remembering(slates, yesterday.table("memory"))
    return Result({"slates": slates}, {"users": slates["user_id"].n_unique()})


@step("Profile users from {shard.first}")
def profile_users(store: str, shard: Shard, scene: Scene, role: Role, *, llm: LLMSettings) -> Result:
    door = Door(store, llm)
    log = profiled(Slates(shard.log(), load_world(scene).catalogue), cast_profiler(role, door))
    return Result({"log": log}, {"llm": asdict(door.usage), "first": shard.first})


@step("Appraise slates of users from {profiles.facts[first]}")
def appraise_slates(store: str, profiles: Ref, scene: Scene, role: Role, real: bool, *, llm: LLMSettings) -> Result:
    world, door = load_world(scene), Door(store, llm)
    past = world.real_past if real else world.simulated_past
    slates = Slates(profiles.table("log"), past.catalogue)
    slates, signals = answered(slates, cast_agent(role, past, door).appraise(slates))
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
    memory = pl.concat([*([yesterday.table("memory")] if yesterday else []), clicks_of(log.filter("remembers"))])
    return Result({"log": log, "memory": memory, "grades": signals.select("^(grade|place)$")})


@step("Join the days")
def join_days(store: str, days: list[Ref]) -> Result:
    return Result({name: pl.concat(day.table(name) for day in days) for name in ("log", "grades")})


def load_appraised(scene: Scene, shards: list[Ref]) -> tuple[Slates, pl.DataFrame]:
    log, signals = (pl.concat(shard.table(name) for shard in shards) for name in ("log", "signals"))
    return merged(Slates(log, load_world(scene).catalogue), signals)
