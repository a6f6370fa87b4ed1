"""The part of a flow in which readers are profiled, calibrated and simulated, day by day."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

from flows.casting import Cast, cast_readers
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
    open_day,
    profile_users,
)

Serve = Callable[[Ref, list[Ref]], Ref]
"""Remakes a day's `slates`, given the days so far. The result's facts count its `users`."""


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

    def calibrate(self) -> Ref:
        """The real log with held-out probabilities, and the calibration."""
        study = self.scene.study
        return calibrate(
            self.stages.store, self.scene, self.appraise("Real log", study, "real", study.facts["real_users"])
        )

    def simulate(self, real: Ref, seed: int, memory: Ref | None = None, serve: Serve | None = None) -> Simulation:
        """`memory` is a result with a table of that name, such as an earlier simulation's last day."""
        store, study = self.stages.store, self.scene.study
        if self.stages.settings.batch and not study.facts["remembers"] and not serve:
            days = [close_day(store, self.scene, appraised, real, seed, None) for appraised in self._all_days()]
        else:
            days = self._day_by_day(real, seed, memory, serve)
        return Simulation(self.scene, real, join_days(store, days), days[-1], self.cast.facts)

    def appraise(self, title: str, source: Ref, table: str, users: int) -> list[Ref]:
        """The profiled `log` and the agent's `signals`, shard by shard."""
        return self._appraise(title, Shard.split(source, table, users, self.shard_size), table == "real")

    def _day_by_day(self, real: Ref, seed: int, memory: Ref | None, serve: Serve | None) -> list[Ref]:
        store, study = self.stages.store, self.scene.study
        days: list[Ref] = []
        for day in study.facts["days"]:
            yesterday = (days[-1] if days else memory) if study.facts["remembers"] else None
            slates = open_day(store, study, day, yesterday)
            slates = serve(slates, days) if serve else slates
            appraised = self.appraise(day, slates, "slates", slates.facts["users"])
            days.append(close_day(store, self.scene, appraised, real, seed, yesterday))
        return days

    def _all_days(self) -> list[list[Ref]]:
        """Appraises independent days together, because each batch can take hours."""
        study = self.scene.study
        opened = [open_day(self.stages.store, study, day, None) for day in study.facts["days"]]
        days = [Shard.split(slates, "slates", slates.facts["users"], self.shard_size) for slates in opened]
        appraised = iter(self._appraise("All days", list(chain(*days)), real=False))
        return [list(islice(appraised, len(shards))) for shards in days]

    def _appraise(self, title: str, shards: list[Shard], real: bool) -> list[Ref]:
        profiles = self.stages.map(f"{title}: profiling", profile_users, shards, self.scene, self.cast.profiler)
        return self.stages.map(f"{title}: reading", appraise_slates, profiles, self.scene, self.cast.agent, real)


def _articles(store: str, study: Ref, settings: ReaderSettings) -> Ref:
    """A dry run embeds nothing. It uses embeddings that are there, as they can decide which replies are cached."""
    if not settings.dry_run:
        return embed_articles(store, study, settings.embedder)
    return recall(embed_articles, store, study, settings.embedder) or blank_articles(store, study)
