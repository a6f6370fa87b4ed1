"""What does a week cost? `simulate --agent claude` at its defaults against the literal protocol, on EB-NeRD and MIND.

A thousand of the log's impressions are the real log, and the others are simulated. The literal protocol makes a live
call for each impression, with the last 50 titles, and its reply ranks every id. Ours is what the stand-in bills a real
run. Claude's tokenizer is not public, so all tokens are the stand-in's count. Needs LLMEVALREC_DATA.

The stand-in's grades go by categories alone. `benchmarks.sampling` has the widths of intervals under better ones.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from llmevalrec_core import api
from llmevalrec_core.data.articles import articles_for, read_articles
from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.tables import among, article_ids
from llmevalrec_core.llm.prices import cost_of
from llmevalrec_core.prompts import headlines, load_prompt
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.simulation.hidden import draw_labels
from tests.support.api import billed_tokens
from tests.support.servers import OFFLINE
from tests.support.standin import StandIn

DATA_SETS = {
    "EB-NeRD": ("ebnerd/articles.parquet", "ebnerd/train/behaviors.parquet"),
    "MIND": ("mind/news.tsv", "mind/behaviors.tsv"),
}
LITERAL_FORMAT = "Reply with a JSON list of all the ids, from the likeliest click to the least likely."
LABELS = 1000
RANKERS = ["random", "similarity", "category", "recency", "exposure"]
RUNS = {
    "default": {},
    "batch": {"batch": True},
    "all": {"grade": "all", "max_cost": 100},
}


def literal_cost(articles, log):
    settings, prompts, replies = LLMSettings(), 0, 0
    model = settings.models.reader
    read, shown = (headlines(articles, ids) for ids in (log["history"].list.tail(50), log["candidates"]))
    for history, lines, ids in zip(read, shown, log["candidates"].to_list(), strict=True):
        slate = "\n".join(f"{article} {line}" for article, line in zip(ids, lines, strict=True))
        prompt = load_prompt("reader").format(profile="", history="\n".join(filter(None, history)), slates=slate)
        prompts += billed_tokens(f"{LITERAL_FORMAT}\n{prompt}", model)
        replies += billed_tokens(json.dumps(ids), model)
    return prompts * cost_of(settings, model, 1, 0) + replies * cost_of(settings, model, 0, 1)


def as_file(log):
    clicks = pl.col("candidates").list.gather(pl.col("clicked").list.eval(pl.element().arg_true()))
    return log.select("impression_id", "user_id", "time", "history", "candidates", clicks=clicks)


def run(news, real, simulated, store, **options):
    """The dollars, and the mean width of the comparisons' intervals. No earlier run's reply is used."""
    shutil.rmtree(store / "replies", ignore_errors=True)
    logs = {"clicks": as_file(real), "impressions": as_file(simulated)}
    summary = api.simulate(news=news, **logs, ranker=RANKERS, agent="claude", store=store, **options).summary
    widths = [row["high"] - row["low"] for row in summary["comparisons"]]
    return {"usd": round(summary["llm"]["cost_usd"], 3), "width": round(float(np.mean(widths)), 4)}


def measure(news, clicks, store):
    articles, log = read_articles(str(news), Layout()), read_clicks(str(clicks), Layout())
    literal, real = literal_cost(articles_for(article_ids(log), articles), log), draw_labels(log, LABELS, 0)
    simulated = log.filter(~among(log, real))
    figures = {name: run(news, real, simulated, store, **options) for name, options in RUNS.items()}
    figures["a tenth of the impressions"] = run(news, real, simulated.gather_every(10), store)
    return {"literal_usd": round(literal, 3), **figures, "ratio": round(literal / figures["default"]["usd"], 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings", help="A store's embeddings folder, to save embedding the articles.")
    options, data, figures = parser.parse_args(), Path(os.environ["LLMEVALREC_DATA"]), {}
    with tempfile.TemporaryDirectory() as folder, StandIn() as standin:
        os.environ.update(OFFLINE, ANTHROPIC_BASE_URL=standin.url)
        if options.embeddings:
            shutil.copytree(options.embeddings, f"{folder}/embeddings")
        for name, (news, clicks) in DATA_SETS.items():
            figures[name] = measure(data / news, data / clicks, Path(folder))
            print(name, figures[name], flush=True)
    print(json.dumps({**figures, "ratio": figures["EB-NeRD"]["ratio"]}))


if __name__ == "__main__":
    main()
