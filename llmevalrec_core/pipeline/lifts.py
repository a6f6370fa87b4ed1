"""The lift in clicks, for a simulation whose logs have pools."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import LOG_COLUMNS, NO_LABELS, among
from llmevalrec_core.evaluation.counterfactual import measure_lift
from llmevalrec_core.evaluation.grading import GradedPools
from llmevalrec_core.evaluation.lift import Lift
from llmevalrec_core.evaluation.pools import Pools
from llmevalrec_core.evaluation.screening import capped
from llmevalrec_core.evaluation.summary import Evaluation, unseen_only
from llmevalrec_core.pipeline.readers import Simulation
from llmevalrec_core.rankers.training import Scores
from llmevalrec_core.settings.verdicts import VerdictSettings

COLUMNS = [*LOG_COLUMNS, "engagement"]


@dataclass(frozen=True)
class Lifts:
    """Of the challengers that have one, with a note on each of the others."""

    found: dict[str, Lift]
    notes: list[str]

    @classmethod
    def of(
        cls,
        simulation: Simulation,
        scores: Mapping[str, Scores],
        evaluation: Evaluation,
        settings: VerdictSettings,
        slate_size: int | None,
        seed: int,
    ) -> Self:
        real, simulated = simulation.readers.real.value, simulation.simulated.value
        catalogue = simulation.readers.environment.value.catalogue
        # An impression that both logs hold counts once, with its real clicks.
        is_new = simulated.log["pool"].is_not_null() & ~among(simulated.log, real.log.drop_nulls("pool"))
        new = Slates(simulated.log, catalogue).pools.groups.spread(is_new.to_numpy())
        logs = [
            real.log.select(*COLUMNS, scored=among(real.log, simulated.log)),
            simulated.log.filter(is_new).with_columns(NO_LABELS).select(*COLUMNS, "scored"),
        ]
        signals = pl.concat([real.signals, simulated.signals.filter(new)]) if new.any() else real.signals
        pools, lifts = Pools(pl.concat(logs), catalogue, signals.drop("grade", strict=False), seed), cls({}, [])
        graded = GradedPools.of(pools, signals["grade"], simulation.grading.share) if simulation.grading else None
        options: dict[str, Any] = {"slate_size": slate_size, "position_bias": settings.position_bias}

        def scores_of(name: str) -> Floats:
            own = np.r_[scores[name].real, scores[name].simulated[new]]
            return unseen_only(own, pools.offered.log, settings.trained_until.get(name))

        for pair in evaluation.pairs:
            baseline, challenger = scores_of(pair.baseline), scores_of(pair.ranker)
            credible = np.r_[evaluation.pairings[pair.ranker].credible, capped(logs[1])]
            if np.isnan(np.delete(challenger, pools.shown)).all():
                lifts.notes.append(f"{pair.ranker} has no lift in clicks, because it scores no unshown article.")
            elif lift := measure_lift(pools, baseline, challenger, credible=credible, **options):
                lifts.found[pair.ranker] = (
                    graded.correct(lift, baseline, challenger, credible, **options) if graded else lift
                )
            else:
                lifts.notes.append(f"{pair.ranker} and {pair.baseline} share no impression with a pool.")
        return lifts
