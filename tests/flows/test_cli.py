import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

pytestmark = pytest.mark.usefixtures("site")


def test_help_loads_nothing_heavy():
    script = "import sys, flows.cli; flows.cli.all_settings(); print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path(__file__).parents[2]).split()

    assert not {"prefect", "polars", "numpy", "anthropic", "boto3"}.intersection(loaded)


def test_one_config_file_serves_all_commands_and_options_win(cli):
    pl.read_csv("clicks.csv").rename({"user_id": "visitor"}).write_csv("own.csv")
    Path("run.toml").write_text(
        'news = "news.csv"\nclicks = "own.csv"\nmetric = "mrr"\nranker = ["a=poor.csv"]\n[columns]\nuser_id = "visitor"'
    )

    summary = cli("score --json --config run.toml --ranker good=good.csv").summary

    assert (summary["metric"], list(summary["rankers"])) == ("mrr", ["good"])


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("max_cots = 1", "unknown key 'max_cots'. Did you mean 'max_cost'?"),
        ('[models]\nraeder = "x"', "Did you mean 'models.reader'?"),
        ("news = ", "run.toml: "),
        ("seed = 1", "--news is required"),
        ('news = "news.csv"\ntimezone = "Mars"', "--timezone: 'Mars' is not a time zone"),
    ],
)
def test_a_wrong_setting_is_named(cli, config, cause):
    Path("run.toml").write_text(config)

    outcome = cli("inspect --config run.toml")

    assert outcome.status == 2
    assert cause in outcome.err


@pytest.mark.parametrize(
    ("gate", "status"), [("--fail-on undecided worse", 3), ("--fail-on better", 0), ("--config ci.toml", 3)]
)
def test_a_named_verdict_fails_the_command_once_its_results_are_out(cli, gate, status):
    Path("ci.toml").write_text('fail_on = ["worse"]')

    outcome = cli(f"score --clicks clicks.csv --ranker good=good.csv poor=poor.csv --out results {gate}")

    assert outcome.status == status
    assert "poor: Drop it." in outcome.out
    assert "poor is worse than good" in Path("results/report.html").read_text()


def test_inspect_says_what_it_reads_and_counts_unknown_articles(cli, sample):
    pl.read_csv("news.csv").filter(pl.col("article_id") != sample.log["candidates"][0][0]).write_csv("news.csv")

    summary = cli("inspect --json --news news.csv --clicks clicks.csv --impressions impressions.csv").summary

    clicks = summary["inputs"]["clicks"]
    assert (clicks["impressions"], clicks["days"], clicks["unknown_articles"]) == (160, 2, 1)
    assert clicks["click_rate"] == pytest.approx(pl.read_csv("clicks.csv")["clicked"].mean(), abs=1e-4)
    assert "clicks.csv" in summary["notes"][0]
    assert "click rate" in cli("inspect --news news.csv --clicks clicks.csv").out


@pytest.mark.parametrize(
    ("home", "database", "status", "said"),
    [
        pytest.param("no/such/folder", "", 0, "Results are in results", marks=pytest.mark.slow),
        pytest.param("home", "no database", 1, "failed. sqlalchemy.exc.DatabaseError", marks=pytest.mark.slow),
        ("news.csv/home", "", 2, "Cannot make the folder PREFECT_HOME"),
    ],
)
def test_the_temporary_server_makes_its_home_or_says_why_it_cannot_start(monkeypatch, home, database, status, said):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.setenv("PREFECT_HOME", str(Path(home).resolve()))
    monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "0")
    if database:
        Path(home).mkdir()
        Path(home, "prefect.db").write_text(database)
    line = "simulate --news news.csv --ranker random similarity --users 5 --days 1"

    done = subprocess.run([Path(sys.executable).with_name("llmevalrec"), *line.split()], capture_output=True, text=True)

    assert (done.returncode, done.stderr.count("\n"), said in done.stderr) == (status, 1, True), done.stderr


@pytest.mark.slow
def test_the_demo_runs_quietly_with_no_server_beside_the_users_own_modules(monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.delenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL")
    for name in ("tasks.py", "flows.py"):
        Path(name).write_text("raise SystemExit('the wrong module')")
    Path("traps").mkdir()
    Path("traps/torch.py").write_text("raise SystemExit('the demo imported torch')")
    Path("traps/prefect.py").write_text("raise SystemExit('the demo imported Prefect')")
    monkeypatch.setenv("PYTHONPATH", str(Path("traps").resolve()), prepend=os.pathsep)

    done = subprocess.run([Path(sys.executable).with_name("llmevalrec"), "demo"], capture_output=True, text=True)

    assert (done.returncode, done.stderr.split()) == (0, ["Results", "are", "in", "results"])
    assert "more clicks than production" in " ".join(done.stdout.split())
    assert "made up" in done.stdout
