"""Rankers' metrics on a labelled log. It needs no runner, and so starts at once."""

from concurrent.futures import ThreadPoolExecutor
from copy import replace

from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.predictions import read_predictions
from llmevalrec_core.errors import InputError
from llmevalrec_core.evaluation.results import ScoreSummary
from llmevalrec_core.evaluation.score import score_log
from llmevalrec_core.settings.rankers import ScoreSettings


def score(settings: ScoreSettings) -> ScoreSummary:
    if live := [spec.name for spec in settings.rankers if spec.kind != "plain"]:
        raise InputError(f"Ranker {live[0]}: `score` takes prediction files only. Use `simulate` or `validate`.")
    with ThreadPoolExecutor() as threads:  # Polars splits the lists of a file on one core.
        reading = {spec.name: threads.submit(read_predictions, spec.source, settings) for spec in settings.rankers}
        log = read_clicks(settings.clicks, settings, histories=False)
    files = {name: file.result() for name, file in reading.items()}
    scores = {name: file.scores(log, whole=True) for name, file in files.items()}
    summary = score_log(log, scores, settings.metric, settings.seed)
    notes = [note for file in files.values() for note in file.left_out(log, of="candidates")]
    return replace(summary, notes=[*summary.notes, *notes]) if notes else summary
