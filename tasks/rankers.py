"""Having a ranker score the slates."""

import polars as pl

from llmevalrec_core.rankers.scoring import score_with
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.store.results import Ref, Result
from tasks.loading import Scene, load_environment, load_table
from tasks.step import step


@step("Score with {spec.name}")
def score_slates(
    store: str,
    spec: RankerSpec,
    version: str,
    scene: Scene,
    simulated: Ref,
    real: Ref,
    layout: Layout,
    seed: int,
) -> Result:
    ranker_inputs = load_environment(scene).ranker_inputs(load_table(simulated, "log"), load_table(real, "log"))
    scores = score_with(spec, layout, *ranker_inputs, seed, store)
    tables = {
        "simulated": pl.DataFrame({"score": scores.simulated}),
        "real": pl.DataFrame({"score": scores.real}),
    }
    return Result(tables, {"name": spec.name})
