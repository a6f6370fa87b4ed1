"""Do Claude's grades, through our own prompts, predict real clicks?

It calls the API that the environment names, about 450 times. Needs LLMEVALREC_DATA. `ratio` is our click AUC over
that of the reference grades in mind/model_scores.csv, on the same impressions.
"""

import argparse
import json
import os
from pathlib import Path

import polars as pl

from benchmarks.fidelity import DATA_SETS, read_data_set
from benchmarks.signals import stats_of
from llmevalrec_core.agents.spec import AgentSpec, make_agent, make_profiler
from llmevalrec_core.arrays import flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.metrics import Clicks, Ranking
from llmevalrec_core.llm.model import Claude
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.users.profiles import profiled

SETTINGS = ReaderSettings(agent="claude", max_failures=1)


def click_auc(slates, grades):
    """Of the impressions that have grades."""
    clicks = Clicks(slates.groups, flat(slates.log["clicked"]).to_numpy())
    aucs = pl.Series(clicks.metrics(Ranking(slates.groups, grades.fill_null(0).to_numpy()))[:, 0], nan_to_null=True)
    return round(aucs.filter(slates.groups.sum(grades.is_null().to_numpy()) == 0).mean(), 3)


def graded(log, stats, store):
    claude = Claude(store, SETTINGS)
    model = claude.model()
    log = profiled(Slates(log, stats.catalogue), make_profiler(AgentSpec.of_profiler(SETTINGS), model))
    slates = Slates(log, stats.catalogue)
    grades = make_agent(AgentSpec.of_agent(SETTINGS), stats, model).signals(slates)["grade"]
    claude.close()
    usage = model.asked
    return {
        "impressions": len(slates),
        "asked": usage.questions,
        "failed": usage.failed,
        "auc": click_auc(slates, grades),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings and replies are cached.")
    store, data = parser.parse_args().store, Path(os.environ["LLMEVALREC_DATA"])
    (mind, mind_catalogue), (ebnerd, ebnerd_catalogue) = (read_data_set(data, name, store) for name in DATA_SETS)
    reference = pl.read_csv(data / "mind/model_scores.csv", schema_overrides={"impression_id": pl.String})
    first = mind.filter(
        pl.col("impression_id").is_in(reference["impression_id"].unique(maintain_order=True)[:300].implode())
    )
    long = mind.filter(pl.col("candidates").list.len() >= 50).head(30)
    stats = stats_of(mind, mind_catalogue)
    figures = {
        "MIND": graded(first, stats, store),
        "MIND, long slates": graded(long, stats, store),
        "EB-NeRD": graded(
            ebnerd.unique("user_id", keep="first", maintain_order=True).head(120),
            stats_of(ebnerd, ebnerd_catalogue),
            store,
        ),
    }
    slates = Slates(first, mind_catalogue)
    scores = slates.candidates.join(reference, on=["impression_id", "article_id"], maintain_order="left")["score"]
    theirs = click_auc(slates, scores)
    print(json.dumps({**figures, "reference": theirs, "ratio": round(figures["MIND"]["auc"] / theirs, 3)}))


if __name__ == "__main__":
    main()
