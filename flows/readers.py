"""The part of a flow in which readers are profiled, calibrated and simulated, day by day."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from flows.casting import Cast, cast_readers
from flows.jobs import Job
from flows.stages import Stages
from flows.terminal import stderr
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.store.results import Ref, recall
from tasks.evaluation import Simulation
from tasks.inputs import embed_articles
from tasks.loading import Scene
from tasks.readers import (
    Shard,
    appraise_slates,
    blank_articles,
    calibrate,
    close_day,
    join_days,
    profile_users,
    recall_clicks,
)

Serve = Callable[[Ref, list[Ref]], Ref]
"""Remakes a day's `slates`, given the days so far. The result's facts count its `users`."""


class Reading(NamedTuple):
    """The jobs in which some shards are profiled, and then appraise their slates."""

    profiles: list[Job]
    appraisals: list[Job]


NOTHING = Reading([], [])


@dataclass(frozen=True)
class Readers:
    stages: Stages
    cast: Cast
    scene: Scene
    shard_size: int

    @classmethod
    def of(cls, study: Ref, stages: Stages, settings: ReaderSettings) -> Self:
        cast = cast_readers(stages.store, study, settings)
        with stderr.status("Embedding articles"):
            articles = _articles(stages.store, study, settings)
        return cls(stages, cast, Scene(cast.study, articles), settings.shard_size)

    def simulate(self, seed: int, memory: Ref | None = None) -> Simulation:
        """Calibrates and plays all days in one stage, in which no shard waits for another to finish its day.

        `memory` has a table of that name, with the clicks of earlier nights.
        """
        study, real = self.scene.study, self._real_log()
        calibration = Job(calibrate, self.scene, real.appraisals)
        slates = recall_clicks(self.stages.store, Shard(study, "slates"), memory) if memory else study
        shards = Shard.split(slates, "slates", study.facts["daily_users"], self.shard_size)
        cohorts = [[shard] for shard in shards] if study.facts["remembers"] else [shards]
        days = [day for cohort in cohorts for day in self._days(cohort, real, calibration, seed)]
        (simulated,) = self.stages.run("Simulating", [Job(join_days, self.scene, days)])
        return Simulation(self.scene, calibration.result, simulated, self.cast.facts)

    def simulate_served(self, seed: int, serve: Serve) -> Simulation:
        """The ranker learns from everyone's clicks, so each day is a stage."""
        store, study, real = self.stages.store, self.scene.study, self.calibrate()
        days: list[Ref] = []
        for day in study.facts["days"]:
            yesterday = days[-1] if days else None
            slates = serve(recall_clicks(store, Shard(study, "slates", day=day), yesterday), days)
            days.append(close_day(store, self.scene, self.appraise(day, slates, "slates"), real, seed, yesterday))
        return Simulation(self.scene, real, join_days(store, self.scene, days), self.cast.facts)

    def calibrate(self) -> Ref:
        """The real log with held-out probabilities, and the calibration."""
        return calibrate(self.stages.store, self.scene, self.stages.run("Real log", self._real_log().appraisals))

    def appraise(self, title: str, source: Ref, table: str) -> list[Ref]:
        """The profiled `log` and the agent's `signals`, shard by shard. The facts of `source` count its `users`."""
        shards = Shard.split(source, table, source.facts["users"], self.shard_size)
        return self.stages.run(title, self._read(shards).appraisals)

    def _real_log(self) -> Reading:
        study = self.scene.study
        return self._read(Shard.split(study, "real", study.facts["real_users"], self.shard_size))

    def _days(self, shards: list[Shard], real: Reading, calibration: Job, seed: int) -> Iterator[Job]:
        study, earlier, memory = self.scene.study, real, None
        for day in study.facts["days"]:
            # A profile lasts for days, and the real log may hold these very impressions.
            earlier = self._read(
                [shard.on(day) for shard in shards], memory, Reading(earlier.profiles, real.appraisals)
            )
            clicks = Job(close_day, self.scene, earlier.appraisals, calibration, seed, memory)
            memory = clicks if study.facts["remembers"] else None
            yield clicks

    def _read(self, shards: list[Shard], memory: Job | None = None, after: Reading = NOTHING) -> Reading:
        scene, cast, is_real = self.scene, self.cast, shards[0].table == "real"
        profiles = [Job(profile_users, own, memory, scene, cast.profiler, after=after.profiles) for own in shards]
        appraisals = [Job(appraise_slates, own, scene, cast.agent, is_real, after=after.appraisals) for own in profiles]
        return Reading(profiles, appraisals)


def _articles(store: str, study: Ref, settings: ReaderSettings) -> Ref:
    """A dry run embeds nothing. It uses embeddings that are there, as they can decide which replies are cached."""
    if not settings.dry_run:
        return embed_articles(store, study, settings.embedder)
    return recall(embed_articles, store, study, settings.embedder) or blank_articles(store, study)
