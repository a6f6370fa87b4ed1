"""Do time and memory grow no faster than the input? Each command as a process, at the usual size and ten times it.

The site is made up. Each run has a store of its own, with the articles embedded, and a Prefect server is up. Claude is
the stand-in, with no latency. `ratio` is the most that any command's time grew.
"""

import argparse
import json
import os
import shutil
from pathlib import Path

from benchmarks.processes import folder_and_server, measured
from llmevalrec_core.data.sample import Site
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate
from tests.support.dialogues import dialogue_reply, write_lines, write_openings
from tests.support.replies import plausible_reply
from tests.support.standin import StandIn

NEWS = "--news news.csv --clicks clicks.csv"
FILES = "--ranker a=a.csv b=b.csv"
COMMANDS = {
    "inspect": f"inspect {NEWS} --impressions impressions.csv",
    "score": f"score --clicks clicks.csv {FILES}",
    "simulate, logged slates": f"simulate {NEWS} --impressions impressions.csv {FILES} similarity",
    "simulate, random slates": f"simulate {NEWS} --users {{readers}} --ranker random popularity similarity",
    "simulate, Claude": f"simulate {NEWS} --impressions impressions.csv {FILES} --agent claude --max-cost 100",
    "validate": f"validate {NEWS} --split 2024-03-06",
    "abtest": f"abtest {NEWS} --users {{readers}} --ranker random similarity bandit",
    "converse": "converse --openings . --sample {dialogues} --max-cost 100",
    "judge": "judge --dialogues dialogues.jsonl --max-cost 100",
}
API = """from llmevalrec_core import api
api.simulate(news="news.csv", clicks="clicks.csv", impressions="impressions.csv", ranker=["a=a.csv", "similarity"])"""
SIZES = {1: {"readers": 1000, "dialogues": 100}, 10: {"readers": 10_000, "dialogues": 1000}}


def write_inputs(readers, dialogues):
    """A week with an impression a day for each reader, of which three days have labels."""
    sample = Site(users=readers, days=7, impressions_per_day=readers).log()
    for name, data in sample.files(3, a=sample.ranker("a", 2), b=sample.ranker("b", 1)).items():
        Path(name).write_bytes(data)
    annotate(sample.site.articles, DEFAULT_EMBEDDER, open_store("embedded"))
    write_openings(Path(), dialogues)
    talks = (
        [{"role": "user", "content": f"Film {n}?"}, {"role": "assistant", "content": "Try it."}]
        for n in range(dialogues)
    )
    write_lines(Path("dialogues.jsonl"), ({"system": "ab"[n % 2], "messages": own * 4} for n, own in enumerate(talks)))


def reply(request):
    is_about_news = {"grades", "topics"} & set(request["output_config"]["format"]["schema"]["properties"])
    return plausible_reply(request) if is_about_news else dialogue_reply(request)


def run(name, size):
    shutil.rmtree(".llmevalrec", ignore_errors=True)
    shutil.copytree("embedded", ".llmevalrec")
    with StandIn(reply) as standin:
        os.environ["ANTHROPIC_BASE_URL"] = standin.url
        figures = measured(
            *(["-m", "flows.cli", *COMMANDS[name].format(**size).split()] if name in COMMANDS else ["-c", API])
        )
    print(
        "{:<26}{readers:>7,} readers {seconds:7.1f} s {cpu:7.1f} s of CPU {gb:6.2f} GB".format(name, **size, **figures),
        flush=True,
    )
    return figures


def main():
    names = [*COMMANDS, "api.simulate"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    figures = {name: {} for name in parser.parse_args().only}
    with folder_and_server():
        for times, size in SIZES.items():
            write_inputs(**size)
            for name, own in figures.items():
                own[times] = run(name, size)
    print(
        json.dumps(
            figures | {"ratio": round(max(own[10]["seconds"] / own[1]["seconds"] for own in figures.values()), 1)}
        )
    )


if __name__ == "__main__":
    main()
