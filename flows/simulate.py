"""The main job."""

from dataclasses import asdict
from functools import partial
from typing import Any

from prefect import flow

from flows.personas import peopled
from flows.readers import Readers
from flows.runner import task_runner
from flows.stages import Stages
from flows.verdicts import evaluate, require_all_rankers, score_rankers
from llmevalrec_core.errors import RankerError
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.simulate import SimulateSettings
from tasks.evaluation import Simulation
from tasks.inputs import checked_dataset
from tasks.report import report_simulation
from tasks.serving import Post, serve_slates


@flow(flow_run_name="Simulate with the {settings.agent} agent", task_runner=task_runner(), persist_result=False)
def simulate(settings: SimulateSettings) -> dict[str, Any]:
    """Simulate readers, score the rankers on their clicks, and say which beat the first."""
    stages = Stages(settings.store, LLMSettings.within(settings))
    readers = Readers.of(peopled(checked_dataset(settings), stages, settings), stages, settings)
    simulation = _simulated(readers, settings)
    usage = stages.settle()
    if settings.dry_run:
        return {"llm": asdict(usage)}
    server = settings.server.name if settings.server else None
    summary = evaluate(simulation, score_rankers(simulation, settings), usage, settings, server)
    report_simulation("simulate", settings, summary, simulation)
    return require_all_rankers(summary)


def _simulated(readers: Readers, settings: SimulateSettings) -> Simulation:
    if not settings.server:
        return readers.simulate(settings.seed)
    post = Post.of(settings.server, readers.scene(), settings)
    with post.server() as server:
        serve = partial(serve_slates, settings.store, post, settings.slate_size, server=server)
        try:
            return readers.simulate(settings.seed, serve=serve)
        except RankerError as error:
            raise RankerError(f"{post.spec.name} could not serve the slates. {error}") from error
