"""The paper's online experiment: a closed loop for each ranker."""

from dataclasses import asdict
from typing import Any

from prefect import flow

from flows.personas import peopled
from flows.readers import Readers
from flows.runner import task_runner
from flows.stages import Stages
from flows.verdicts import require_all_rankers
from llmevalrec_core.errors import RankerError
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.settings.simulate import ABTestSettings, PageSettings
from llmevalrec_core.store.results import Ref
from tasks.abtest import report_abtest
from tasks.inputs import checked_dataset
from tasks.serving import Post, close_arm, open_pools, serve_arm


@flow(flow_run_name="A/B test with the {settings.agent} agent", task_runner=task_runner(), persist_result=False)
def abtest(settings: ABTestSettings) -> dict[str, Any]:
    """Let each ranker serve its own slates to a copy of the same readers, and say which get more clicks."""
    stages = Stages(settings.store, LLMSettings.within(settings))
    readers = Readers.of(peopled(checked_dataset(settings), stages, settings), stages, settings)
    real = readers.calibrate()
    arms = {spec.name: _run_arm(spec, readers, real, settings) for spec in settings.rankers}
    usage = stages.settle()
    if settings.dry_run:
        return {"llm": asdict(usage)}
    return require_all_rankers(report_abtest(settings, readers.scene(), real, arms, readers.cast.facts, usage))


def _run_arm(spec: RankerSpec, readers: Readers, real: Ref, settings: ABTestSettings) -> Ref | str:
    """Its result, or why its ranker failed."""
    store, dataset, page = settings.store, readers.cast.dataset, PageSettings.within(settings)
    post, days = Post.of(spec, readers.scene(), settings), list[Ref]()
    with post.server() as server:
        for day in dataset.facts["days"]:
            pools = open_pools(store, dataset, day, days)
            appraised = readers.signals(f"{spec.name}, {day}", pools, "pools")
            try:
                days.append(serve_arm(store, post, page, appraised, real, days, server=server))
            except RankerError as error:
                return str(error)
    return close_arm(store, post, real, days)
