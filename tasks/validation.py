"""Hiding labels, and comparing a simulation with them."""

from typing import Any

from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.report.outputs import check_out
from llmevalrec_core.settings.validate import Split, ValidateSettings
from llmevalrec_core.simulation.hidden import read_hidden_study, revealed
from llmevalrec_core.simulation.study import inputs_fingerprint
from llmevalrec_core.store.results import Ref, Result, stored
from tasks.evaluation import Simulation
from tasks.inputs import check_rankers
from tasks.loading import load_scored, load_world
from tasks.step import action


def checked_hidden_study(settings: ValidateSettings) -> Ref:
    """Raises for any bad input."""
    check_out(settings.out, [settings.news, settings.clicks])
    content = inputs_fingerprint(settings.news, settings.clicks)
    study = store_hidden_study(settings.store, Split.within(settings), settings.seed, content)
    check_rankers(study, settings.simulation)
    return study


@stored
def store_hidden_study(store: str, split: Split, seed: int, content: str) -> Result:
    study = read_hidden_study(split, seed)
    return Result(study.tables(), study.facts())


@action("Compare with the hidden labels")
def compare_with_hidden(
    summary: dict[str, Any], simulation: Simulation, scores: dict[str, Ref], settings: ValidateSettings
) -> dict[str, Any]:
    from llmevalrec_core.evaluation.validation import validated  # scipy.stats is slow to import

    world, simulated = load_world(simulation.scene), load_scored(simulation.simulated)
    hidden = Outcomes(revealed(simulated.log, world.study))
    arrays = {name: own.table("simulated")["score"].to_numpy() for name, own in scores.items()}
    return validated(summary, simulated, hidden, Slates(hidden.log, world.catalogue), arrays, settings, settings.seed)
