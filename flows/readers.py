"""The part of a flow in which readers are profiled, calibrated and simulated, day by day."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from flows.casting import Cast, cast_readers
from flows.jobs import Job
from flows.runner import run_settings
from flows.stages import Stages
from flows.terminal import stderr
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.store.results import Ref
from tasks.evaluation import Simulation
from tasks.inputs import set_scene, sketch_scene
from tasks.loading import Scene
from tasks.readers import (
    Shard,
    appraise_slates,
    calibrate,
    close_day,
    join_days,
    profile_users,
    recall_clicks,
)

type Serve = Callable[[Ref, list[Ref]], Ref]
"""Remakes a day's `slates`, given the days so far. The result's facts count its `users`."""


class Reading(NamedTuple):
    """The jobs in which some shards are profiled, and then appraise their slates."""

    profiles: list[Job]
    appraisals: list[Job]


@dataclass(frozen=True)
class Readers:
    stages: Stages
    cast: Cast
    embedding: Job
    """It makes the scene. Claude's profiles need only the headlines, so they are asked for in the meantime."""
    settings: ReaderSettings

    @classmethod
    def of(cls, dataset: Ref, stages: Stages, settings: ReaderSettings) -> Self:
        cast = cast_readers(stages.store, dataset, settings)
        embedding = Job(sketch_scene if settings.dry_run else set_scene, cast.dataset, settings.embedder)
        readers = cls(stages, cast, embedding, settings)
        stages.expected = settings.questions_about(cast.dataset.facts)
        if run_settings().dask:  # Its workers need not have the embedder.
            readers.scene()
        return readers

    def scene(self) -> Scene:
        """Embeds the articles in this process, unless a stage has done that."""
        if not (job := self.embedding).result:
            with stderr.status("Embedding articles"):
                job.result = job.step(self.stages.store, *job.args)
        scene: Scene = job.result
        return scene

    def simulate(self, seed: int, memory: Ref | None = None, serve: Serve | None = None) -> Simulation:
        """`memory` has a table of that name, with the clicks of earlier nights."""
        dataset = self.cast.dataset
        slates = recall_clicks(self.stages.store, Shard(dataset, "slates"), memory) if memory else dataset
        if self.settings.claude_roles and not serve:
            return self._shard_by_shard(slates, seed)
        return self._day_by_day(slates, seed, serve)

    def calibrate(self) -> Ref:
        """The real log with held-out probabilities, and the calibration."""
        appraised = self.stages.run("Real log", self._real_log().appraisals)
        return calibrate(self.stages.store, self.scene(), appraised)

    def signals(self, title: str, source: Ref, table: str) -> list[Ref]:
        """The profiled `log` and the agent's `signals`, shard by shard. The facts of `source` count its `users`."""
        shards = Shard.split(source, table, source.facts["users"], self.settings.shard_size)
        return self.stages.run(title, self._read(shards).appraisals)

    def _day_by_day(self, slates: Ref, seed: int, serve: Serve | None) -> Simulation:
        """A stage for each day. It takes the fewest tasks, and lets a ranker learn from everyone's clicks."""
        store, dataset, real = self.stages.store, self.cast.dataset, self.calibrate()
        scene, days = self.scene(), list[Ref]()
        for day in dataset.facts["days"]:
            memory = days[-1] if days and dataset.facts["remembers"] else None
            today = recall_clicks(store, Shard(slates, "slates", day=day), memory)
            appraised = self.signals(day, serve(today, days) if serve else today, "slates")
            days.append(close_day(store, scene, appraised, real, seed, memory))
        return Simulation(scene, real, join_days(store, scene, days), self.cast.facts)

    def _shard_by_shard(self, slates: Ref, seed: int) -> Simulation:
        """One stage, in which no shard waits for another's day to end. So calls stay in flight all the time."""
        dataset, scene, real = self.cast.dataset, self.embedding, self._real_log()
        calibration, days = Job(calibrate, scene, real.appraisals), list[Job]()
        # A profile lasts for days, and the real log may hold the very slates that are logged. Each is asked for once.
        appraised = real.appraisals if dataset.facts["protocol"] == "logged" else []
        for shard in Shard.split(slates, "slates", dataset.facts["daily_users"], self.settings.shard_size):
            profiles, memory = real.profiles, None
            for day in dataset.facts["days"]:
                profiles, appraisals = self._read([shard.on(day)], memory, profiles, appraised)
                days.append(Job(close_day, scene, appraisals, calibration, seed, memory))
                memory = days[-1] if dataset.facts["remembers"] else None
        (simulated,) = self.stages.run("Simulating", [Job(join_days, scene, days)])
        return Simulation(self.scene(), calibration.result, simulated, self.cast.facts)

    def _real_log(self) -> Reading:
        dataset = self.cast.dataset
        return self._read(Shard.split(dataset, "real", dataset.facts["real_users"], self.settings.shard_size))

    def _read(
        self,
        shards: list[Shard],
        memory: Job | None = None,
        profiled: Sequence[Job] = (),
        appraised: Sequence[Job] = (),
    ) -> Reading:
        """`profiled` and `appraised` are earlier jobs whose replies these may use."""
        scene, cast, is_real = self.embedding, self.cast, shards[0].table == "real"
        articles = cast.dataset if cast.profiler.kind == "claude" else self.scene().articles
        profiles = [Job(profile_users, own, memory, articles, cast.profiler, after=profiled) for own in shards]
        appraisals = [Job(appraise_slates, own, scene, cast.agent, is_real, after=appraised) for own in profiles]
        return Reading(profiles, appraisals)
