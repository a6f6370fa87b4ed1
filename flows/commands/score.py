"""`llmevalrec score`"""

from typing import Any

from pydantic import Field

from flows.commands import Command
from flows.terminal import show_rankers
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.rankers import RankerSettings, Source
from llmevalrec_core.settings.verdicts import MetricSettings


class ScoreSettings(MetricSettings, Layout, RankerSettings):
    clicks: str
    """A log with labels, real or exported by `simulate`."""
    ranker: list[Source] = Field(min_length=1, repr=False)
    """Prediction files to compare, the baseline first, each as NAME=FILE."""
    out: str | None = None
    """Folder or s3://bucket/prefix for summary.json."""
    seed: int = 0
    """Seed of the resampling."""


def run(settings: ScoreSettings) -> dict[str, Any]:
    from llmevalrec_core.data.logs import read_clicks
    from llmevalrec_core.data.predictions import read_predictions
    from llmevalrec_core.evaluation.score import score_log
    from llmevalrec_core.report.outputs import write_out

    if live := [spec.name for spec in settings.rankers if spec.kind != "plain"]:
        raise InputError(f"Ranker {live[0]}: `score` takes prediction files only. Use `simulate` or `validate`.")
    log = read_clicks(settings.clicks, settings, histories=False)
    scores = {spec.name: read_predictions(spec.source, settings).scores(log, whole=True) for spec in settings.rankers}
    summary = score_log(log, scores, settings.metric, settings.seed)
    if settings.out:
        write_out(settings.out, summary, {})
    return summary.model_dump()


COMMAND = Command("--clicks P --ranker NAME=FILE...", ScoreSettings, run, show_rankers)
