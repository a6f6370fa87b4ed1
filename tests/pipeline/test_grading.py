"""Claude grades a sample that fits the money."""

import json

import numpy as np
import polars as pl
import pytest

from benchmarks import sampling
from llmevalrec_core import api
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.errors import InputError
from llmevalrec_core.evaluation.grading import draw, with_grades
from llmevalrec_core.llm.failures import TooManyFailures
from llmevalrec_core.pipeline.runner import threaded_runner
from llmevalrec_core.pipeline.simulate import simulate as run_simulate
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.settings.simulate import SimulateSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate
from tests.support.replies import graded, plausible_reply, slates_of

pytestmark = pytest.mark.usefixtures("site")

FILES = {"news": "news.csv", "clicks": "clicks.csv", "impressions": "impressions.csv"}


def simulate(ranker=("random", "similarity"), **options):
    prices = {"claude-haiku-5-5": "1/5"}
    return api.simulate(**FILES, ranker=list(ranker), agent="claude", prices=prices, **options).summary


def billed(claude):
    return sum(usage["input_tokens"] + 5 * usage["output_tokens"] for usage in claude.usages) / 1e6


def test_the_sample_fits_the_cap_a_rerun_pays_nothing_and_a_larger_cap_pays_the_difference(claude):
    first = simulate(max_cost=0.2)
    assert 0.15 < billed(claude) <= 0.2
    assert 50 < first["grading"]["real"]["graded"] == first["grading"]["simulated"]["graded"] < 160
    assert first["grading"]["rest_usd"] > 0

    again = simulate(["random", "similarity", "recency"], max_cost=0.2)
    assert again["llm"]["calls"] == 0
    assert again["comparisons"][0]["value"] == first["comparisons"][0]["value"]

    whole = simulate()
    assert len({json.dumps(request) for request in claude.requests}) == len(claude.requests) == 320
    assert whole["llm"]["cost_usd"] == pytest.approx(first["grading"]["rest_usd"], rel=0.1)
    assert (whole["grading"]["share"], whole["grading"]["narrowing"]) == (1, 0)
    assert whole["comparisons"] == simulate(grade="all")["comparisons"]


def test_a_cap_that_is_too_small_is_refused_before_spending(claude):
    with pytest.raises(InputError, match=r"--max-cost 0\.01 is too little.*needs \$0\.1"):
        simulate(max_cost=0.01)
    assert not claude.arrivals


@pytest.mark.parametrize("options", [{"grade": "all"}, {"grade": "all", "batch": True}, {}])
def test_a_run_whose_money_runs_out_still_gives_a_verdict(claude, monkeypatch, options):
    monkeypatch.setattr("llmevalrec_core.llm.client.FIRST_PAUSE", 0.001)
    claude.lost_share = 0 if options else 0.15
    summary = simulate(max_cost=0.05 if options else 0.2, **options)

    assert billed(claude) / (2 if "batch" in options else 1) <= (0.05 if options else 0.2)
    assert all(10 < summary["grading"][log]["graded"] < 160 for log in ("real", "simulated"))
    assert (summary["comparisons"][0]["basis"], summary["comparisons"][0]["value"] > 0) == ("corrected", True)


@pytest.mark.parametrize(("is_telling", "size"), [(False, 60), (True, 160)])
def test_the_sample_grows_only_where_claude_sees_much_that_the_embedded_agent_does_not(
    claude, sample, monkeypatch, is_telling, size
):
    def see_the_clicks(request):
        (slate,) = slates_of(request)
        titles = [line.partition("] ")[2] for line in slate]
        return graded([[9 * (is_telling and title in clicked[frozenset(titles)]) for title in titles]])

    title = dict(sample.site.articles.select("article_id", "title").rows())
    clicked = {
        frozenset(map(title.get, shown)): {title[own] for own in np.array(shown)[clicks]}
        for shown, clicks in sample.log.select("candidates", "clicked").rows()
    }
    claude.respond = see_the_clicks
    monkeypatch.setattr("llmevalrec_core.pipeline.grading.FIRST_SIZE", 60)
    grading = simulate()["grading"]

    assert grading["real"]["graded"] == size
    assert (grading["gain"]["low"] > 0) == is_telling


def test_the_sample_stops_growing_when_the_logs_have_no_more_to_give(claude, monkeypatch):
    monkeypatch.setattr("llmevalrec_core.pipeline.grading.WORTHWHILE", -1)

    assert simulate()["llm"]["calls"] == 320


def test_few_grades_over_many_days_stand_for_the_whole_log(sample):
    log = sample.log.with_columns(probability=pl.col("clicked").cast(pl.List(pl.Float32)))
    weighted = with_grades(log, draw(log, 2), share=0.5)

    assert weighted.drop_nulls("embedded")["weight"].sum() == 0.5 * log.height


def test_a_rerun_asks_again_what_failed_in_shards_that_had_finished(claude):
    claude.respond = lambda request: "No." if len(claude.requests) % 8 < 4 else plausible_reply(request)
    line = SimulateSettings(**FILES, ranker=["random"], agent="claude", shard_size=10, in_flight=1)
    with pytest.raises(TooManyFailures), threaded_runner(line) as run:
        run_simulate(run, line, {})

    claude.respond = plausible_reply
    with threaded_runner(line) as run:
        assert run_simulate(run, line, {}).summary.llm.failed == 0


def test_a_sampled_verdict_covers_the_truth_and_is_hardly_wider(tmp_path):
    catalogue = Catalogue(annotate(sampling.site(0).articles, DEFAULT_EMBEDDER, open_store(str(tmp_path))))
    designs = {"all": (None, False), "sample": (200, False)}

    (_, _, narrowest), (error, covers, width) = sampling.trial(catalogue, 0, designs).values()

    assert covers
    assert abs(error) < width / 2 < 0.6 * narrowest
