"""`llmevalrec score` as a whole process, against a per-impression scikit-learn loop like MIND's scorer."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score


def write_log(folder, impressions):
    """Made up, with MIND's shape: slates of 2 to 300 that average 37, 1.5 clicks each, and histories of 32."""
    rng = np.random.default_rng(0)
    with (folder / "behaviors.tsv").open("w") as log, (folder / "prediction.txt").open("w") as predictions:
        for number in range(1, impressions + 1):
            size = int(np.clip(rng.lognormal(3.15, 1), 2, 300))
            clicked = rng.permutation(size) < min(rng.geometric(2 / 3), size - 1)
            slate = " ".join(f"N{a}-{c:d}" for a, c in zip(rng.integers(60_000, size=size), clicked, strict=True))
            history = " ".join(f"N{article}" for article in rng.integers(60_000, size=rng.integers(65)))
            when = f"11/15/2019 {rng.integers(1, 13)}:{rng.integers(60):02}:{rng.integers(60):02} PM"
            log.write(f"{number}\tU{rng.integers(impressions * 2 // 3)}\t{when}\t{history}\t{slate}\n")
            ranks = (rng.normal(size=size) - 0.5 * clicked).argsort().argsort() + 1
            predictions.write(f"{number} [{','.join(map(str, ranks))}]\n")


def by_loop(folder):
    rows = []
    with (folder / "behaviors.tsv").open() as log, (folder / "prediction.txt").open() as predictions:
        for line, prediction in zip(log, predictions, strict=True):
            clicked = np.array([int(item[-1]) for item in line.split("\t")[4].split()])
            ranks = np.array(json.loads(prediction.split()[1]))
            ideal = np.arange(1, clicked.sum() + 1)
            ndcgs = [_dcg(ranks[clicked == 1], cutoff) / _dcg(ideal, cutoff) for cutoff in (5, 10)]
            rows.append([roc_auc_score(clicked, 1 / ranks), (clicked / ranks).sum() / clicked.sum(), *ndcgs])
    return np.mean(rows, axis=0)


def _dcg(ranks, cutoff):
    return (1 / np.log2(ranks[ranks <= cutoff] + 1)).sum()


def by_command(folder):
    options = ["--json", "--clicks", folder / "behaviors.tsv", "--ranker", f"a={folder}/prediction.txt"]
    figures = json.loads(subprocess.check_output([sys.executable, "-m", "flows.cli", "score", *options]))["rankers"][
        "a"
    ]
    return [figures[metric]["value"] for metric in ("auc", "mrr", "ndcg@5", "ndcg@10")]


def timed(function, folder):
    start = time.perf_counter()
    result = function(folder)
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impressions", type=int, default=75_000)
    impressions = parser.parse_args().impressions
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_log(folder, impressions)
        ours, figures = sorted(timed(by_command, folder) for _ in range(3))[1]
        loop, expected = timed(by_loop, folder)
    np.testing.assert_allclose(figures, expected, atol=1e-9)
    seconds = {"score_s": round(ours, 2), "loop_s": round(loop, 1)}
    print(json.dumps({"ratio": round(loop / ours, 1), "impressions": impressions, **seconds}))


if __name__ == "__main__":
    main()
