"""Each command's whole summary on made-up data, so that no figure, key or sentence changes unnoticed."""

import pytest

from llmevalrec_core.data.sample import as_items
from tests.support.dialogues import dialogue_reply, write_openings
from tests.support.dumps import DAYS, flags, span, write_dumps
from tests.support.prompted import PromptedClaude, made_up_log

pytestmark = pytest.mark.usefixtures("prefect_api", "site", "claude")

REAL = "--news news.csv --clicks clicks.csv"
LOGGED = f"{REAL} --impressions impressions.csv --ranker poor=poor.csv good=good.csv"
SMALL = "--users 40 --days 3 --slate-size 4 --shard-size 25"
LINES = {
    "inspect": f"inspect {LOGGED}",
    "score": "score --clicks clicks.csv --ranker poor=poor.csv good=good.csv",
    "simulate": f"simulate {LOGGED} bandit",
    "simulate-claude": f"simulate {REAL} {SMALL} --ranker random popularity --agent claude",
    "simulate-dry-run": f"simulate {LOGGED} --agent claude --dry-run",
    "simulate-served": f"simulate {REAL} {SMALL} --candidates 12 --served-by bandit --ranker rule random",
    "validate": f"validate {REAL} --split 2024-03-05 --ranker random similarity trending",
    "abtest": f"abtest {REAL} {SMALL} --candidates 12 --ranker rule bandit",
}


@pytest.mark.parametrize("name", LINES)
def test_commands_on_a_log(cli, golden, name):
    golden(name, cli(f"{LINES[name]} --json").summary)


def test_nights(cli, golden, sample):
    write_dumps(sample, histories=False)

    golden("backfill", cli(f"backfill {flags()} {span(0, 1)}").summary)
    golden("nightly", cli(f"nightly {flags()} --date {DAYS[2]}").summary)


def test_optimize(cli, golden, claude):
    articles, log = made_up_log(60)
    articles.select("article_id", "title", "category").write_csv("news.csv")
    as_items(log).write_csv("clicks.csv")
    claude.respond = PromptedClaude(lambda variant: 0.2 * (variant == "way1-1"), 60)
    search = "--iterations 1 --steps 1 --block 10 --instruction way1 way2"

    golden("optimize", cli(f"optimize --json {REAL} --agent claude {search}").summary)


def test_dialogues(cli, golden, claude, site):
    claude.respond = dialogue_reply
    write_openings(site, 4)

    golden("converse", cli("converse --json --openings .").summary)
    golden("judge", cli("judge --json --debate --dialogues results/dialogues.jsonl --out judged").summary)
