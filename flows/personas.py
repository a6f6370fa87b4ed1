"""The part of a flow that says who the synthetic readers are."""

from flows.stages import Stages
from llmevalrec_core.data.files import fingerprint
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings
from llmevalrec_core.store.results import Ref
from tasks.personas import deal_personas, store_personas, write_personas


def peopled(dataset: Ref, stages: Stages, settings: SimulateSettings | ABTestSettings) -> Ref:
    if path := settings.persona_file:
        personas = store_personas(stages.store, path, Layout.within(settings), fingerprint(path))
    elif settings.personas == "claude":
        (personas,) = stages.map(
            "Personas", write_personas, [dataset], settings.models.profiler, load_prompt("personas")
        )
    else:
        return dataset
    if settings.dry_run:  # Nothing is embedded, and the catalogue's readers cost about as much.
        return dataset
    return deal_personas(stages.store, dataset, personas, settings.embedder, settings.seed)
