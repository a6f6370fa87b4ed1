"""Having a ranker serve slates.

Its `Server` lives from day to day, so these tasks are called in the flow's own process, and never submitted.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.rankers.builtin import RankerFactory
from llmevalrec_core.rankers.scoring import open_ranker, version_of
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.settings.simulate import ABTestSettings, PageSettings, SimulateSettings
from llmevalrec_core.simulation.serving import ServingRanker, pools_of, real_scores, serve_day
from llmevalrec_core.store.results import Ref, Result
from tasks.loading import Scene, load_dataset, load_environment
from tasks.readers import load_appraised
from tasks.step import step


@dataclass(frozen=True)
class Post:
    """All that decides how a ranker serves, and so all that its cache keys need."""

    spec: RankerSpec
    version: str
    scene: Scene
    seed: int

    @classmethod
    def of(cls, spec: RankerSpec, scene: Scene, settings: SimulateSettings | ABTestSettings) -> Self:
        """A dry run calls nobody's ranker and trains none."""
        spec = spec.model_copy(update={"source": "random"}) if settings.dry_run else spec
        return cls(spec, version_of(spec), scene, settings.seed)

    def server(self) -> ServingRanker:
        return ServingRanker(self.ranker(), load_environment(self.scene))

    def ranker(self) -> AbstractContextManager[RankerFactory]:
        return open_ranker(self.spec, self.scene.dataset.store, self.seed)


@step("Serve slates with {post.spec.name}")
def serve_slates(store: str, post: Post, size: int, pools: Ref, days: list[Ref], *, server: ServingRanker) -> Result:
    slates = server.slates(pools.table("slates"), _logs(days), size)
    return Result({"slates": slates}, {"users": slates["user_id"].n_unique()})


@step("Find candidates for {day}")
def open_pools(store: str, dataset: Ref, day: str, days: list[Ref]) -> Result:
    pools = pools_of(load_dataset(dataset), day, _logs(days))
    return Result({"pools": pools}, {"users": pools["user_id"].n_unique()})


@step("Serve and click in the arm of {post.spec.name}")
def serve_arm(
    store: str,
    post: Post,
    page: PageSettings,
    appraised: list[Ref],
    real: Ref,
    days: list[Ref],
    *,
    server: ServingRanker,
) -> Result:
    calibration = Calibration.model_validate_json(real.table("calibration").item())
    log, overlap = serve_day(server, *load_appraised(post.scene, appraised), calibration, _logs(days), page, post.seed)
    return Result({"log": log}, {"overlap": overlap})


@step("Gather the arm of {post.spec.name}")
def close_arm(store: str, post: Post, real: Ref, days: list[Ref]) -> Result:
    scores = real_scores(post.ranker(), load_environment(post.scene), real.table("log"), post.spec.fit_share)
    tables = {"log": pl.concat(_logs(days)), "real": pl.DataFrame({"score": scores})}
    # A fault that passes must not spare the arm its check against real clicks in every later run.
    return Result(tables, days[-1].facts, keep=tables["real"]["score"].is_not_nan().any())


def _logs(days: list[Ref]) -> list[pl.DataFrame]:
    return [day.table("log") for day in days]
