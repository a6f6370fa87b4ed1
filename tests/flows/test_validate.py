import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from llmevalrec_core.data.sample import as_items

pytestmark = pytest.mark.usefixtures("prefect_api")

VALIDATE = "validate --json --news news.csv --clicks log.csv --split 2024-03-06"
PAPER = ["auc", "mrr", "ndcg@5", "ndcg@10"]
HOSTILE = "<img/src=x/onerror=alert(1)>$\\frac{$"


@pytest.fixture
def log(site, sample):
    items = as_items(sample.log)
    items.write_csv("log.csv")
    return items


def test_hidden_labels_reach_the_actual_figures_and_nothing_else(cli, log):
    line = f"{VALIDATE} --labels 120 --ranker random popularity bandit good=good.csv"
    first = cli(line).summary
    later = pl.col("time").dt.day() >= 6
    log.with_columns(clicked=pl.when(later).then(1 - pl.col("clicked")).otherwise("clicked")).write_csv("log.csv")

    second = cli(line).summary

    actual = [summary["rankers"]["good"]["auc"]["actual"] for summary in (first, second)]
    assert sum(actual) == pytest.approx(1)
    assert first["trust"] == second["trust"]
    assert first["trust"]["impressions"] == 120
    assert [own["auc"]["value"] for own in first["rankers"].values()] == [
        own["auc"]["value"] for own in second["rankers"].values()
    ]
    assert first["validation"]["clicks"]["agent"]["auc"] > 0.55 > second["validation"]["clicks"]["agent"]["auc"]


@pytest.mark.slow
def test_the_terminal_shows_simulated_beside_real_and_each_simulators_agreement(cli, log):
    shown = cli(f"{VALIDATE.replace('--json', '')} --ranker random good=good.csv poor=poor.csv").out

    rows = [" ".join(line.split()) for line in shown.splitlines()]
    summary = json.loads(Path("results/summary.json").read_text())
    good, found = summary["rankers"]["good"], summary["validation"]
    assert "good " + " ".join("{simulated:.3f}/{actual:.3f}".format(**good[metric]) for metric in PAPER) in rows
    assert f"their own intervals are {found['intervals']['auc']['actual_width']:.3f} wide" in " ".join(rows)
    for title, own in found["agreement"].items():
        orders = [own[metric]["spearman"] for metric in PAPER]
        assert " ".join([title, *(f"{value:.3f}" for value in [*orders, sum(orders) / 4])]) in rows
    assert found["estimates"]["simulated"]["good"]["mrr"] == good["mrr"]["simulated"]


def test_a_split_outside_the_log_is_refused(cli, log):
    outcome = cli(f"{VALIDATE} --split 2025-01-01")

    assert outcome.status == 2
    assert "runs from 2024-03-04" in outcome.err


def test_the_report_works_in_a_browser_with_no_network_and_text_stays_text(cli, log):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    pl.read_csv("news.csv").with_columns(pl.col("title") + HOSTILE).write_csv("news.csv")
    name = HOSTILE.replace("=", "")
    summary = cli(f"{VALIDATE} --ranker random {name}=good.csv similarity").summary

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("results/report.html").resolve().as_uri())

        assert len(requests) == 1
        assert page.locator("h1").inner_text() == summary["answer"]
        assert name in page.locator("#decision .name").all_inner_texts()
        assert page.locator("#agreement tr").count() == 7
        assert HOSTILE in page.locator("details").first.inner_text()
        assert page.locator("img, script").count() == 0
        assert [chart.bounding_box()["height"] > 100 for chart in page.locator("figure > svg").all()] == [True] * 4


@pytest.mark.slow
def test_verdicts_hold_on_ebnerd(cli, real_data, tmp_path):
    files = f"--news {real_data}/ebnerd/articles.parquet --clicks {real_data}/ebnerd/train/behaviors.parquet"

    summary = cli(
        f"validate --json {files} --split 2023-05-22 --labels 1000 --store {tmp_path} --out {tmp_path}"
    ).summary

    found = summary["validation"]
    assert found["clicks"]["agent"]["auc"] >= 0.66
    assert found["agreement"]["best estimate"]["auc"]["error"] <= 0.025
    assert found["verdicts"]["wrong_sign"] == 0 < found["verdicts"]["clear_gaps_decided"]
