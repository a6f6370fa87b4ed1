"""Does grading a sample bias a verdict? On made-up logs, with a stand-in for Claude that sees the truth through noise.

The challenger is a small change: it reorders a third of the slates. That is the best case for choosing the sample by
the rankers' disagreement. `ratio` is the mean width of an interval by disagreement over that of our uniform sample.
"""

import argparse
import json

import numpy as np
import polars as pl

from benchmarks.signals import LogWithSignals, stats_of
from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.sample import Site
from llmevalrec_core.data.tables import among
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.grading import claude_share, draw, with_grades
from llmevalrec_core.evaluation.metrics import ExpectedClicks, Ranking
from llmevalrec_core.evaluation.results import Graded, Run, Variety
from llmevalrec_core.evaluation.summary import Evaluation, Logs, Measurement
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.randomness import generator
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.simulation.day import click
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate

REAL, SIMULATED = 1000, 4000
CHANGED = 1 / 3
DESIGNS = {
    # name: (impressions graded of each log, whether they are chosen by disagreement)
    "everything": (None, False),
    "1,000 of each log": (1000, False),
    "200 of each log": (200, False),
    "200, by disagreement": (200, True),
    "nothing": (0, False),
}


def site(seed):
    return Site(users=1000, days=5, impressions_per_day=(REAL + SIMULATED) // 5, seed=seed)


def probabilities(real, hidden, seed):
    """Both logs, as the agent with these signals has them."""
    calibration = Calibration.fit(real.slates, real.signals)
    held_out = real.slates.groups.nest(calibration.probabilities(real.slates, real.signals))
    return real.slates.log.with_columns(probability=held_out), click(hidden.slates, hidden.signals, calibration, seed)


def chosen(part, size, by_disagreement):
    """The sample, and the number of impressions that it stands for."""
    differs = pl.Series(part.slates.groups.sum(part.scores["a"] != part.scores["b"]) > 0)
    eligible = part.slates.log.filter(differs) if by_disagreement else part.slates.log
    return part.part(among(part.slates.log, draw(eligible, size))), eligible.height


def comparison(parts, embedded, graded, design, seed):
    samples = [chosen(part, *design) for part in graded]
    counts = [Graded(graded=len(sample.slates), of=eligible) for sample, eligible in samples]
    share = claude_share(*counts, is_logged=True)
    real, simulated = (
        Outcomes(with_grades(log, own, share * count.of / log.height))
        for log, own, count in zip(embedded, probabilities(samples[0][0], samples[1][0], seed), counts, strict=True)
    )
    unused = Variety(coverage=0, diversity=0)
    rankers = {
        name: Measurement(simulated.measure(own), parts[0].scores[name], unused, is_own=False)
        for name, own in parts[1].scores.items()
    }
    evaluation = Evaluation.of(Logs(simulated, real, pl.DataFrame(), True), rankers, VerdictSettings(), seed)
    run = Run(protocol="logged", days=[], users=0, agent="claude", llm=Usage())
    return evaluation.summary(simulated.log, run).comparisons[0]


def trial(catalogue, seed, designs=DESIGNS):
    """For each design: the error, whether the interval covers the truth, and its width."""
    sample = site(seed).log()
    is_changed = sample.slates.spread(generator("changed", seed).random(sample.log.height) < CHANGED)
    a = sample.ranker("a", 1.5)
    scores = {"a": a, "b": np.where(is_changed, sample.ranker("b", 0.8), a)}
    whole = LogWithSignals.of(sample.log, stats_of(sample.log, catalogue), scores)
    with_claude = whole.with_signals(grade=pl.Series((4 + 1.5 * sample.ranker("claude", 1)).round().clip(0, 9)))
    is_real = pl.Series(np.arange(sample.log.height) < REAL)
    parts, graded = ([own.part(is_real), own.part(~is_real)] for own in (whole, with_claude))
    truth = ExpectedClicks.of(sample.slates, sample.probabilities())
    gaps = np.subtract(*(truth.metrics(Ranking(sample.slates, scores[name]))[:, 0] for name in "ba"))
    true_gap, embedded = np.average(gaps[REAL:], weights=truth.scorable[REAL:]), probabilities(*parts, seed)
    rows = {name: comparison(parts, embedded, graded, design, seed) for name, design in designs.items()}
    return {
        name: (row.value - true_gap, row.low <= true_gap <= row.high, row.high - row.low) for name, row in rows.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings are cached.")
    options = parser.parse_args()
    catalogue = Catalogue(annotate(site(0).articles, DEFAULT_EMBEDDER, open_store(options.store)))
    trials, figures = [trial(catalogue, seed) for seed in range(options.seeds)], {}
    for name in DESIGNS:
        errors, covered, widths = np.array([own[name] for own in trials], float).T
        means = {"bias": errors, "error": abs(errors), "coverage": covered, "width": widths}
        figures[name] = {title: round(float(own.mean()), 4) for title, own in means.items()}
        print(f"{name:24}{figures[name]}")
    ratio = figures["200, by disagreement"]["width"] / figures["200 of each log"]["width"]
    print(json.dumps({**figures, "seeds": options.seeds, "ratio": round(ratio, 3)}))


if __name__ == "__main__":
    main()
