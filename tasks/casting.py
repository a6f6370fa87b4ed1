"""Keeping the labels that a prompt was learnt from out of its calibration."""

from datetime import datetime

from llmevalrec_core.gues.split import without_seen
from llmevalrec_core.store.results import Ref, Result
from tasks.loading import load_dataset
from tasks.step import step


@step("Set aside the clicks that the prompt search saw")
def set_aside_seen(store: str, whole: Ref, seen_until: datetime) -> Result:
    dataset = without_seen(load_dataset(whole), seen_until)
    return Result(dataset.tables(), whole.facts | dataset.facts())
