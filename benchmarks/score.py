"""`llmevalrec score` against a scikit-learn loop that computes AUC alone, both as whole processes.

The log is MIND's rows from LLMEVALREC_DATA, repeated under new ids. The ranks are random, and lean to the clicks.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np

LOOP = """
import json
import numpy as np
from sklearn.metrics import roc_auc_score

aucs = []
for line, prediction in zip(open("behaviors.tsv"), open("prediction.txt"), strict=True):
    clicked = [int(item[-1]) for item in line.split("\\t")[4].split()]
    aucs.append(roc_auc_score(clicked, 1 / np.array(json.loads(prediction.split()[1]))))
print(np.mean(aucs))
"""
SCORE = "-m flows.cli score --json --clicks behaviors.tsv --ranker a=prediction.txt"


def write_log(folder, impressions):
    rng = np.random.default_rng(0)
    rows = Path(os.environ["LLMEVALREC_DATA"], "mind/behaviors.tsv").read_text().splitlines()
    with (folder / "behaviors.tsv").open("w") as log, (folder / "prediction.txt").open("w") as predictions:
        for number, row in zip(range(1, impressions + 1), cycle(rows), strict=False):
            _, *fields = row.split("\t")
            clicked = np.array([item.endswith("1") for item in fields[-1].split()])
            ranks = (rng.normal(size=len(clicked)) - 0.5 * clicked).argsort().argsort() + 1
            print(number, *fields, sep="\t", file=log)
            print(number, json.dumps(ranks.tolist(), separators=(",", ":")), file=predictions)


def timed(folder, *arguments):
    """Seconds on the clock, seconds of CPU, and what the process printed."""
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = json.loads(subprocess.check_output([sys.executable, *arguments], cwd=folder))
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, printed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impressions", type=int, default=75_000)
    impressions = parser.parse_args().impressions
    with tempfile.TemporaryDirectory() as folder:
        write_log(Path(folder), impressions)
        *times, summaries = zip(*(timed(folder, *SCORE.split()) for _ in range(5)), strict=True)
        loop, loop_cpu, auc = timed(folder, "-c", LOOP)
    np.testing.assert_allclose(summaries[0]["rankers"]["a"]["auc"]["value"], auc, atol=1e-9)
    ours, cpu = np.median(times, axis=1)
    figures = {"ratio": loop / ours, "cpu_ratio": loop_cpu / cpu, "score_s": ours, "loop_s": loop}
    print(json.dumps({name: round(value, 2) for name, value in figures.items()} | {"impressions": impressions}))


if __name__ == "__main__":
    main()
