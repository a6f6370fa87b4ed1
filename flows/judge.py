"""CoRE: judging dialogues."""

from flows.runner import job_flow, prefect_runner, published
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import dialogues as pipeline
from llmevalrec_core.settings.dialogues import JudgeSettings


@job_flow("Judge dialogues")
def judge(settings: JudgeSettings) -> Section:
    """Score each dialogue on twelve factors and overall, and say which systems beat the baseline."""
    with prefect_runner(settings) as run:
        return published("judge", settings, pipeline.judge(run, settings))
