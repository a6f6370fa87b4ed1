"""Has one ranker score the simulated slates and, as far as it can, the real log."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups
from llmevalrec_core.data.files import find_files, fingerprint
from llmevalrec_core.data.past import Past
from llmevalrec_core.data.predictions import read_predictions
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import IMPRESSION, LOG_COLUMNS, NO_LABELS, NO_POSITIONS
from llmevalrec_core.errors import InputError
from llmevalrec_core.rankers import Ranker
from llmevalrec_core.rankers.builtin import BUILT_IN, FormulaRanker, RandomRanker
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.rankers import RankerSpec


@dataclass(frozen=True)
class Scores:
    """A score per candidate."""

    simulated: Floats
    real: Floats
    """NaN in the impressions that the ranker cannot score."""


@dataclass(frozen=True)
class Exam:
    """A log to be scored, and what a ranker may know when it does so."""

    log: pl.DataFrame
    past: Past

    def given_to(self, ranker: Ranker) -> Floats:
        if self.log.is_empty():
            return np.empty(0)
        unlabelled = self.log.select(LOG_COLUMNS).with_columns(NO_LABELS, NO_POSITIONS)
        return np.asarray(ranker.score(Slates(unlabelled, self.past.catalogue)), dtype=np.float64)


def version_of(spec: RankerSpec) -> str:
    """Changes whenever the ranker's scores may."""
    return "built in" if spec.source in BUILT_IN else fingerprint(spec.source)


def check_ranker(spec: RankerSpec, layout: Layout, slates: pl.DataFrame, real: pl.DataFrame) -> None:
    """Raises InputError for what is plainly wrong with a ranker, before anything is spent."""
    if spec.source in BUILT_IN:
        return
    if not any(find_files(spec.source)):
        raise InputError(f"Ranker {spec.source!r} is neither a file nor one of {', '.join(BUILT_IN)}.")
    _from_file(spec.source, layout, slates, real)


def score_with(spec: RankerSpec, layout: Layout, simulated: Exam, real: Exam, seed: int) -> Scores:
    if spec.source not in BUILT_IN:
        return _from_file(spec.source, layout, simulated.log, real.log)
    return Scores(*(exam.given_to(_built_in(spec, exam.past, seed)) for exam in (simulated, real)))


def _built_in(spec: RankerSpec, past: Past, seed: int) -> Ranker:
    return RandomRanker(spec.name, seed) if spec.source == "random" else FormulaRanker(spec.source, past)


def _from_file(path: str, layout: Layout, slates: pl.DataFrame, real: pl.DataFrame) -> Scores:
    predictions = read_predictions(path, layout)
    # Ids restart between logs, as in MIND's train and dev. A shared id then means the simulated impression.
    others = slates.join(real, on=IMPRESSION, how="anti")["impression_id"]
    own = ~real["impression_id"].is_in(others.implode())
    covered = Groups.of(real["candidates"]).spread(own.to_numpy())
    scores = np.full(len(covered), np.nan)
    scores[covered] = predictions.scores(real.filter(own), whole=False)
    return Scores(predictions.scores(slates, whole=True), scores)
