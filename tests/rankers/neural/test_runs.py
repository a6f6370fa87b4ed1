import sys
from pathlib import Path

import polars as pl
import pytest

from llmevalrec_core.data.sample import as_items

SIMULATE = "simulate --json --news news.csv --clicks clicks.csv --impressions impressions.csv --ranker random"


def test_without_the_extra_the_install_command_is_named(cli, site, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)

    outcome = cli(f"{SIMULATE} trained=nrms-plm")

    assert outcome.status == 2
    assert f"uv pip install --python {sys.executable} torch" in " ".join(outcome.err.split())


def test_the_core_install_holds_no_torch():
    locked = {line.partition("==")[0] for line in (Path(__file__).parents[3] / "requirements.lock").read_text().split()}

    assert "polars" in locked
    assert "torch" not in locked


def test_a_missing_file_of_word_vectors_stops_the_run_at_once(cli, torch, site):
    outcome = cli(f"{SIMULATE} nrms --word-vectors glove.txt")

    assert outcome.status == 2
    assert "glove.txt: no such file" in outcome.err


@pytest.mark.slow
def test_trained_models_stand_beside_files_and_never_meet_a_hidden_label(cli, prefect_api, site, sample, trainings):
    log, later = as_items(sample.log), pl.col("time").dt.day() >= 6
    log.write_csv("log.csv")
    log.with_columns(clicked=pl.when(later).then(1 - pl.col("clicked")).otherwise("clicked")).write_csv("flipped.csv")
    line = "validate --json --news news.csv --split 2024-03-06 --ranker nrms caum-plm dkn=good.csv --clicks"

    first, flipped = (cli(f"{line} {name}").summary for name in ("log.csv", "flipped.csv"))

    # Each model is trained once for both runs, on no more than half of the earlier rows.
    assert len(trainings) == 2
    assert max(trainings) <= sample.log.filter(~later).height // 2
    assert first["validation"]["agreement"]["best estimate"]["auc"]["rankers"] == 3
    for name, own in first["rankers"].items():
        assert own["auc"]["basis"] == "corrected"
        assert own["auc"]["actual"] + flipped["rankers"][name]["auc"]["actual"] == pytest.approx(1)
