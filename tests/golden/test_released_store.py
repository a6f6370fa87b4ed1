"""A store of format 1, as commit a227031 wrote it, opens and goes on.

The archive holds made-up dumps of four days, and a store with a promoted prompt, Claude's replies, and the first three
nights of two series: `CLAUDE`, on logged slates, and `REMEMBERING`, whose readers remember their clicks.
"""

import tarfile
from pathlib import Path

import pytest

from tests.support.dumps import DAYS, flags, span
from tests.support.replies import slates_of

pytestmark = pytest.mark.usefixtures("prefect_api")

CLAUDE = f"{flags()} --agent claude --users 12"
REMEMBERING = "--json --news dumps/{date}/news.parquet --ranker random similarity --users 12 --slate-size 6 --settle 0"


@pytest.fixture(autouse=True)
def _released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.zst")) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_its_prompts_and_runs_are_listed(cli):
    prompts, runs = cli("prompts --json").summary, cli("runs --json").summary["runs"]

    assert [own["name"] for own in prompts["prompts"]] == ["built-in", prompts["promoted"]]
    assert prompts["prompts"][1]["test"]["verdict"] == "better"
    assert [run["command"] for run in runs] == ["optimize", "backfill", "backfill"]
    assert runs[1]["cost_usd"] > 0


def test_its_nights_run_again_on_its_prompt_and_its_profiles(cli, claude):
    days = cli(f"backfill {CLAUDE} {span(0, 2)} --again --profiler claude").summary["days"]

    assert all(map(slates_of, claude.requests))  # Grades are asked for in another form now.
    assert all(night["llm"]["cached"] > 0 and night["prompt"] != "built-in" for night in days.values())


@pytest.mark.parametrize("unrecorded", ["", "--trained-until poor=2024-03-01"])
def test_a_fourth_night_adds_to_the_cumulative_verdict(cli, claude, unrecorded):
    summary = cli(f"nightly {CLAUDE} --date {DAYS[3]} --catch-up 0 {unrecorded}").summary

    (overall,) = summary["cumulative"]
    assert (overall["nights"], overall["real_days"], overall["first"]) == (4, 3, str(DAYS[0]))
    assert (overall["verdict"], overall["basis"]) == ("worse", "corrected")


def test_readers_remember_its_nights(cli):
    def clicks_remembered(series):
        cli(f"nightly {REMEMBERING} --date {DAYS[3]} --catch-up 0 --export-mind {series}")
        lines = Path(f"results/{DAYS[3]}/mind/behaviors.tsv").read_text().splitlines()
        return {article for line in lines for article in line.split("\t")[3].split()}

    assert len(clicks_remembered("") - clicks_remembered("--series new")) > 20


@pytest.mark.parametrize("files", ["versions/*.json", "promotions.json"])
def test_a_prompt_that_is_cut_short_is_named(cli, files):
    (path,) = Path(".llmevalrec/prompts").glob(files)
    path.write_bytes(path.read_bytes()[:30])

    outcome = cli("prompts")

    assert (outcome.status, outcome.err.count("\n"), f"{path} is damaged" in outcome.err) == (1, 1, True)
