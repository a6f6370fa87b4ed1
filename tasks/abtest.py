"""Judging a simulated A/B test, and publishing it."""

from typing import Any

import polars as pl

from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.arms import ArmLog, all_clicks, summarize_arms
from llmevalrec_core.evaluation.summary import describe_run
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.report.abtest import abtest_page
from llmevalrec_core.report.lift_words import lift_markdown
from llmevalrec_core.report.outputs import mind_export
from llmevalrec_core.settings.simulate import ABTestSettings
from llmevalrec_core.store.results import Ref, parquet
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
    summary = summarize_arms(arms, environment, real.table("log"), run, settings).model_dump()
    clicks = all_clicks(arms).with_columns(agent=pl.lit(settings.agent))
    files = {"report.html": abtest_page(summary).encode(), "clicks.parquet": parquet(clicks)}
    if isinstance(baseline := next(iter(arms.values())), ArmLog):
        files |= mind_export(baseline.log, environment.dataset.articles, settings.agent)
    publish("abtest", settings, summary, files, lift_markdown(summary))
    return summary


def _arm(result: Ref) -> ArmLog:
    return ArmLog(result.table("log"), result.facts["overlap"], result.table("real")["score"].to_numpy())
