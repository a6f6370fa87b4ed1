import html
import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from benchmarks.abtest import Truth
from llmevalrec_core import api
from llmevalrec_core.data.sample import Site, as_items
from llmevalrec_core.errors import InputError
from tests.support.docs import python_blocks, save_example
from tests.support.endpoint import endpoint
from tests.support.servers import free_port, serving

pytestmark = pytest.mark.usefixtures("site")

FILES = {"news": "news.csv", "clicks": "clicks.csv"}
LOGGED = FILES | {"impressions": "impressions.csv"}
SMALL = {"users": 60, "days": 3, "candidates": 20, "slate_size": 5}


@pytest.fixture(autouse=True)
def shared_embeddings(site, tmp_path_factory):
    (store := tmp_path_factory.getbasetemp() / "api-store").mkdir(exist_ok=True)
    Path(".llmevalrec").symlink_to(store)


def title_length(slates):
    return slates.candidates["title"].str.len_chars()


def test_one_ranker_has_the_same_figures_as_an_object_a_module_an_endpoint_and_a_file():
    Path("own.py").write_text("ranker = lambda slates: slates.candidates['title'].str.len_chars()")
    shown = pl.concat(
        pl.read_csv(name).select("impression_id", "article_id") for name in ("clicks.csv", "impressions.csv")
    )
    file = shown.join(pl.read_csv("news.csv"), on="article_id").with_columns(score=pl.col("title").str.len_chars())

    with endpoint() as server:
        forms = {"object": title_length, "module": "own:ranker", "endpoint": server.url, "file": file}
        results = api.simulate(**LOGGED, ranker={"random": "random", **forms}, ranker_batch=50)

    figures = results.summary["rankers"]
    assert figures["object"]["auc"]["basis"] == "corrected"
    assert figures["object"] == figures["module"] == figures["endpoint"] == figures["file"]
    assert max(len(request["impressions"]) for *_, request in server.calls) == 50


def test_the_report_is_written_only_if_asked_and_a_notebook_shows_it():
    api.score(clicks="clicks.csv", ranker=["poor=poor.csv"])
    assert not Path("results").exists()

    results = api.simulate(**LOGGED, ranker={"poor": "poor.csv", '"><b>': "good.csv"}, out="results")

    assert Path("results/report.html").read_text() == results.report
    assert json.loads(Path("results/summary.json").read_text()) == results.summary
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', results._repr_html_())[1]) == results.report
    with pytest.raises(InputError, match="overwritten"):
        api.simulate(news="news.csv", clicks="results/clicks.parquet", ranker=["random"], out="results")


def test_a_number_may_name_a_ranker():
    figures = api.simulate(**LOGGED, ranker={5: title_length, "built in": "long-titles"}).summary["rankers"]

    assert figures["5"]["auc"]["value"] == figures["built in"]["auc"]["value"]


def test_the_docs_notebook_runs():
    names = {}

    exec(python_blocks("python.md")[0], names)

    assert names["results"].comparisons.select("ranker", "baseline", "basis").row(0) == (
        "newest",
        "production",
        "corrected",
    )
    assert names["results"].rankers.height == 10


@pytest.mark.slow
def test_the_docs_rankers_keep_the_contract():
    for name in ("mine.py", "server.py"):
        save_example("rankers.md", name)
    url = f"http://127.0.0.1:{(port := free_port())}"

    api.check_contract("mine:SectionRanker", api.read_slates(**FILES))
    with serving([sys.executable, "server.py", str(port)], url):
        api.check_contract(f"remote={url}")


@pytest.mark.slow
def test_the_docs_library_ranker_is_evaluated():
    pytest.importorskip("implicit")
    save_example("rankers.md", "als.py")

    api.check_contract("als:ALS")
    assert api.simulate(**LOGGED, ranker=["random", "als=als:ALS"]).comparisons["basis"].item() == "corrected"


def test_a_failed_arm_is_named_and_the_others_are_compared():
    results = api.abtest(**FILES, **SMALL, ranker={"a": "random", "broken": lambda slates: [1], "b": "similarity"})

    assert list(results.errors) == ["broken"]
    assert results.comparisons.select("ranker", pl.col("value") > 0, "basis").rows() == [("b", True, "simulated")]
    assert [note.split()[0] for note in results.summary["notes"] if "shares its features" in note] == ["b"]


def test_arms_with_one_ranker_are_the_same_and_nobody_is_shown_what_they_clicked():
    results = api.abtest(**FILES, **SMALL, base_ctr=0.2, ranker=["a=rule", "b=rule"])

    first, second = results.clicks.partition_by("ranker", include_key=False)
    again = (
        first.filter("clicked").join(first, on=["user_id", "article_id"]).filter(pl.col("time_right") > pl.col("time"))
    )
    assert first.equals(second)
    assert first["clicked"].sum() > 100
    assert again.is_empty()
    assert results.comparisons["verdict"].item() == "undecided"


def test_each_arm_trains_a_copy_on_its_own_clicks():
    labelled = []

    class Learner:
        days = 0

        def score(self, slates):
            return title_length(slates)

        def learn(self, slates):
            self.days += 1
            labelled.append((self.days, slates.candidates["clicked"].sum(), slates.log["positions"][0].to_list()))

    learner = Learner()
    results = api.abtest(news="news.csv", **SMALL, ranker={"a": learner, "b": learner})

    daily = results.clicks.filter(ranker="a").group_by(day=pl.col("time").dt.date()).agg(pl.sum("clicked")).sort("day")
    assert labelled == [(day + 1, daily["clicked"][day], [1, 2, 3, 4, 5]) for day in range(2)] * 2
    assert learner.days == 0


def test_the_bandit_starts_at_chance_and_learns():
    results = api.abtest(**FILES, **SMALL | {"users": 200, "base_ctr": 0.1}, ranker=["bandit"])

    first, *_, last = results.summary["rankers"]["bandit"]["daily_skill"]
    assert abs(first) < 0.1 < 0.5 < last


def test_real_clicks_give_an_arm_credit_for_what_the_agent_cannot_see_and_set_the_ctr():
    site = Site(users=300, days=4, impressions_per_day=600, articles_per_day=30, slate_size=8)

    def hidden_appeal(slates):
        return site._appeal[slates.candidates["article_id"].str.slice(1).cast(pl.Int64).to_numpy() - 1]

    inputs = {"news": site.articles, "clicks": as_items(site.log().log), **SMALL, "users": 300}
    results = api.abtest(**inputs, ranker={"knowing": hidden_appeal, "recency": "recency"})

    (row,), truth = results.summary["comparisons"], Truth(site).daily_ctr(results.clicks)
    assert row["low"] < truth["recency"].mean() / truth["knowing"].mean() - 1 < row["high"] < row["simulated"]
    ctr = results.summary["rankers"]["knowing"]["ctr"]["value"]
    assert ctr == pytest.approx(inputs["clicks"]["clicked"].mean(), rel=0.1)


def test_an_arm_that_was_trained_on_the_real_log_gets_no_verdict():
    clicks = pl.read_csv("clicks.csv", schema_overrides={"impression_id": pl.String})

    def remembers(slates):
        known = slates.candidates.drop("clicked").join(
            clicks, on=["impression_id", "article_id"], how="left", maintain_order="left"
        )
        return known["clicked"].fill_null(0).to_numpy() + slates.uniform("guess", 0) / 2

    (row,) = api.abtest(**FILES, **SMALL, ranker={"a": "random", "b": remembers}).summary["comparisons"]

    assert row["verdict"] == "withheld"
    assert "--trained-until" in row["reason"]


def test_abtest_points_prediction_files_to_simulate():
    with pytest.raises(InputError, match="run `simulate"):
        api.abtest(**FILES, **SMALL, ranker=["good=good.csv"])


def test_an_agent_no_better_than_chance_gives_no_verdict():
    results = api.abtest(**FILES, **SMALL, agent="random", ranker=["random", "similarity"])

    assert results.comparisons["verdict"].item() == "withheld"


def test_a_served_slate_is_the_servers_best_in_no_order():
    lengths = pl.read_csv("news.csv").select("article_id", length=pl.col("title").str.len_chars())

    results = api.simulate(**FILES, **SMALL, served_by="long", ranker={"long": title_length, "random": "random"})

    slates = (
        results.clicks.join(lengths, on="article_id", maintain_order="left").group_by("impression_id").agg("length")
    )
    assert slates["length"].list.len().unique().to_list() == [5]
    assert slates["length"].list.min().mean() > lengths["length"].median()
    assert slates["length"].list.first().mean() == pytest.approx(slates["length"].list.last().mean(), rel=0.05)
    assert results.comparisons["basis"].item() == "simulated"


def test_personas_take_the_place_of_real_users():
    personas = pl.DataFrame({"interests": ["football match"]})

    results = api.abtest(**FILES, **SMALL, personas=personas, ranker=["similarity"])

    top = results.clicks.filter(position=1).join(pl.read_csv("news.csv"), on="article_id")
    assert top["user_id"].str.starts_with("synthetic").all()
    assert (top["category"] == "sport").mean() > 0.6


def test_score_takes_frames():
    results = api.score(clicks=pl.read_csv("clicks.csv"), ranker={"poor": "poor.csv", "good": pl.read_csv("good.csv")})

    assert results.comparisons["verdict"].item() == "better"


@pytest.mark.parametrize(
    ("job", "options", "cause"),
    [
        (api.abtest, {"ranker": ["good=good.csv"]}, "a file cannot hold scores"),
        (api.abtest, {"slate_size": 60}, "at least as many --candidates"),
        (api.abtest, {"personas": "absent.csv"}, "absent.csv: no such file"),
        (api.abtest, {"trained_until": {"randon": "2024-01-01"}}, "'randon', which is not among"),
        (api.abtest, {"dry_run": True}, "command line only"),
        (api.simulate, {"served_by": "rule", "impressions": "impressions.csv"}, "cannot go with --served-by"),
        (api.simulate, {"served_by": "rul"}, "'rul' is no file"),
        (api.simulate, {"ranker": ["https://127.0.0.1/?key=1"]}, "needs a name"),
        (api.simulate, {"ranker": {"k=5": title_length}}, "cannot hold `=`"),
        (api.simulate, {"sead": 1}, "sead"),
    ],
)
def test_bad_input(job, options, cause):
    with pytest.raises(InputError, match=cause):
        job(**FILES | {"ranker": ["random"], "users": 5, "days": 2} | options)


def test_the_api_loads_neither_prefect_nor_torch():
    code = "import sys, llmevalrec_core.api; sys.exit(len({'prefect', 'torch'} & set(sys.modules)))"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
