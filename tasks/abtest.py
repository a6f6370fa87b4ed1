"""Judging a simulated A/B test, and publishing it."""

from typing import Any

from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.arms import ArmLog, summarize_arms
from llmevalrec_core.evaluation.summary import describe_run
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.report.outputs import abtest_files
from llmevalrec_core.settings.simulate import ABTestSettings
from llmevalrec_core.store.results import Ref
from tasks.loading import Scene, load_environment
from tasks.publishing import publish
from tasks.step import action


@action("Compare the arms and publish the report")
def report_abtest(
    settings: ABTestSettings,
    scene: Scene,
    real: Ref,
    results: dict[str, Ref | str],
    facts: dict[str, Any],
    usage: Usage,
) -> dict[str, Any]:
    """`results` holds each arm's, or why its ranker failed."""
    arms = {name: RankerError(own) if isinstance(own, str) else _arm(own) for name, own in results.items()}
    environment = load_environment(scene)
    run = describe_run(environment.dataset, usage, settings.note, **facts)
    summary = summarize_arms(arms, environment, real.table("log"), run, settings)
    publish("abtest", settings, summary, abtest_files(summary, arms, environment.dataset.articles))
    return summary.model_dump()


def _arm(result: Ref) -> ArmLog:
    return ArmLog(result.table("log"), result.facts["overlap"], result.table("real")["score"].to_numpy())
