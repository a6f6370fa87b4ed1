"""`llmevalrec simulate`"""

from typing import Any

from flows.commands import Command
from flows.terminal import show_rankers
from llmevalrec_core.settings.simulate import SimulateSettings


def run(settings: SimulateSettings) -> dict[str, Any]:
    from flows.simulate import simulate
    from llmevalrec_core.pipeline.inputs import checked_dataset
    from llmevalrec_core.pipeline.runner import Runner

    checked_dataset(Runner(settings), settings)  # Bad input need not wait for a Prefect server.
    return simulate(settings).model_dump()


COMMAND = Command("--news P [--clicks P] [--impressions P] --ranker R...", SimulateSettings, run, show_rankers)
