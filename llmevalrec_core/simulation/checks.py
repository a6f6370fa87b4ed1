"""Checks the rankers and personas against a study, before anything is spent."""

from llmevalrec_core.rankers.scoring import check_ranker, check_server
from llmevalrec_core.settings.abtest import ABTestSettings
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.simulate import ComparisonSettings, SimulateSettings
from llmevalrec_core.simulation.study import Study
from llmevalrec_core.users.personas import read_personas


def check_plan(study: Study, settings: SimulateSettings | ABTestSettings) -> None:
    if settings.persona_file:
        read_personas(settings.persona_file, settings)
    if isinstance(settings, ABTestSettings):
        for spec in settings.rankers:
            check_server(spec)
    elif settings.server:
        for spec in dict.fromkeys([settings.server, *settings.rankers]):
            check_server(spec)
    else:
        check_scoring(study, settings)


def check_scoring(study: Study, settings: ComparisonSettings) -> None:
    for spec in settings.rankers:
        check_ranker(spec, Layout.within(settings), study.slates.filter("scored"), study.real)
