"""The paper's online experiment: a closed loop for each ranker."""

from flows.runner import job_flow, prefect_runner, published
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import abtest as pipeline
from llmevalrec_core.settings.simulate import ABTestSettings


@job_flow("A/B test with the {settings.agent} agent")
def abtest(settings: ABTestSettings) -> Section:
    """Let each ranker serve its own slates to a copy of the same readers, and say which get more clicks."""
    with prefect_runner(settings) as run:
        return published("abtest", settings, pipeline.abtest(run, settings, objects={}))
