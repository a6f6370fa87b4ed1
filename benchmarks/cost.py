"""What does a week cost? `simulate --batch` against the literal protocol, on EB-NeRD and MIND.

The literal protocol makes a live call for each impression, with the last 50 titles, and its reply ranks every id.
Our figure is what a real run is billed by the stand-in, profiles and trial calls included. The steps between are
priced from their requests in the same way. Claude's tokenizer is not public, so all tokens are the stand-in's count.
Needs LLMEVALREC_DATA.
"""

import argparse
import json
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from llmevalrec_core.data.tables import DAY
from llmevalrec_core.llm.prices import cost_of
from llmevalrec_core.prompts import headlines, load_prompt
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.simulate import SimulateSettings
from llmevalrec_core.simulation.dataset import read_dataset
from tests.support.api import schema_of, tokens
from tests.support.replies import prompt_of, slates_of, system_of, tagged
from tests.support.servers import OFFLINE, prefect_server
from tests.support.standin import StandIn

DATA_SETS = {
    "EB-NeRD": ("ebnerd/articles.parquet", "ebnerd/train/behaviors.parquet"),
    "MIND": ("mind/news.tsv", "mind/behaviors.tsv"),
}
LITERAL_FORMAT = "Reply with a JSON list of all the ids, from the likeliest click to the least likely."
LIVE = LLMSettings()


def dollars(prompt_tokens, output_tokens):
    model = LIVE.models.reader
    return prompt_tokens * cost_of(LIVE, model, 1, 0) + output_tokens * cost_of(LIVE, model, 0, 1)


def listing_ids(dataset, calls, titles):
    """The cost of a call for each row, with the articles' own ids in the prompt and the reply, and no profile."""
    read, shown = (
        headlines(dataset.articles, ids) for ids in (calls["history"].list.tail(titles), calls["candidates"])
    )
    prompts, replies = 0, 0
    for history, lines, ids in zip(read, shown, calls["candidates"].to_list(), strict=True):
        slate = "\n".join(f"{article} {line}" for article, line in zip(ids, lines, strict=True))
        prompt = load_prompt("reader").format(profile="", history="\n".join(filter(None, history)), slates=slate)
        prompts += len(tokens(f"{LITERAL_FORMAT}\n{prompt}"))
        replies += len(tokens(json.dumps(ids)))
    return dollars(prompts, replies)


def billed(standin, wanted):
    used = [usage for request, usage in zip(standin.requests, standin.usages, strict=True) if wanted(request)]
    return dollars(*(sum(usage[kind] for usage in used) for kind in ("input_tokens", "output_tokens")))


def framing(standin):
    """The cost of what our reader's calls hold besides: longer instructions, the reply's schema and the profile."""
    requests = list(filter(slates_of, standin.requests))
    extras = ([system_of(own), json.dumps(schema_of(own)), *tagged("profile", prompt_of(own))[0]] for own in requests)
    return dollars(sum(len(tokens("\n".join(extra))) - len(tokens(LITERAL_FORMAT)) for extra in extras), 0)


def steps(settings):
    """Dollars after each change, from the literal protocol to ours."""
    from flows.simulate import simulate

    with StandIn() as standin:
        os.environ["ANTHROPIC_BASE_URL"] = standin.url
        summary = simulate(settings).model_dump()
    dataset = read_dataset(settings, 0)
    visits = dataset.slates.group_by("user_id", DAY).agg(pl.col("history").first(), pl.col("candidates").explode())
    return {
        "The literal protocol": listing_ids(dataset, dataset.slates, 50),
        "25 titles of history": listing_ids(dataset, dataset.slates, 25),
        "A reader's day in one call": listing_ids(dataset, visits, 25),
        "Each article once a call": listing_ids(dataset, visits.with_columns(pl.col("candidates").list.unique()), 25),
        "Short labels, compact replies": billed(standin, slates_of) - framing(standin),
        "Schema, instructions, profile": billed(standin, slates_of),
        "Calls that write the profiles": billed(standin, bool),
        "Message Batches": summary["llm"]["cost_usd"],
    }


def show(name, costs):
    print(f"{name:<32}{'Dollars':>9}{'Saving':>9}")
    for (title, cost), before in zip(costs.items(), [None, *costs.values()], strict=False):
        print(f"  {title:<30}{cost:9.3f}" + (f"{before / cost:8.2f}x" if before else ""))
    literal, *_, ours = costs.values()
    return {"literal_usd": round(literal, 3), "ours_usd": round(ours, 3), "ratio": round(literal / ours, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings", help="A store's embeddings folder, to save embedding the articles.")
    options, data = parser.parse_args(), Path(os.environ["LLMEVALREC_DATA"])
    os.environ.update(OFFLINE, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")
    figures = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if "PREFECT_API_URL" not in os.environ:
            os.environ["PREFECT_API_URL"] = stack.enter_context(prefect_server(folder / "prefect"))
        if options.embeddings:
            shutil.copytree(options.embeddings, folder / "store/embeddings")
        for name, (news, log) in DATA_SETS.items():
            paths = {"news": data / news, "impressions": data / log, "out": folder / "out", "store": folder / "store"}
            given = {key: str(path) for key, path in paths.items()}
            figures[name] = show(name, steps(SimulateSettings(**given, ranker=["random"], agent="claude", batch=True)))
    print(json.dumps({**figures, "ratio": figures["EB-NeRD"]["ratio"]}))


if __name__ == "__main__":
    main()
