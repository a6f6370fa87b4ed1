"""Hiding labels, and comparing a simulation with them."""

from typing import Any

from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.evaluation.validation import validated
from llmevalrec_core.report.outputs import check_out
from llmevalrec_core.settings.simulate import Split, ValidateSettings
from llmevalrec_core.simulation.dataset import inputs_fingerprint
from llmevalrec_core.simulation.hidden import read_hidden_dataset, revealed
from llmevalrec_core.store.results import Ref, Result, stored
from tasks.evaluation import Simulation
from tasks.inputs import check_rankers
from tasks.loading import load_environment, load_scored
from tasks.step import action


def checked_hidden_dataset(settings: ValidateSettings) -> Ref:
    """Raises for any bad input."""
    check_out(settings.out, [settings.news, settings.clicks])
    content = inputs_fingerprint(settings.news, settings.clicks)
    dataset = store_hidden_dataset(settings.store, Split.within(settings), settings.seed, content)
    check_rankers(dataset, settings.simulation)
    return dataset


@stored
def store_hidden_dataset(store: str, split: Split, seed: int, content: str) -> Result:
    dataset = read_hidden_dataset(split, seed)
    return Result(dataset.tables(), dataset.facts())


@action("Compare with the hidden labels")
def compare_with_hidden(
    summary: dict[str, Any], simulation: Simulation, scores: dict[str, Ref], settings: ValidateSettings
) -> dict[str, Any]:
    environment, simulated = load_environment(simulation.scene), load_scored(simulation.simulated)
    hidden = Outcomes(revealed(simulated.log, environment.dataset))
    arrays = {name: own.table("simulated")["score"].to_numpy() for name, own in scores.items()}
    return validated(
        SimulationSummary(**summary),
        simulated,
        hidden,
        Slates(hidden.log, environment.catalogue),
        arrays,
        settings,
        settings.seed,
    ).model_dump()
