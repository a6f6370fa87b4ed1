"""Racing against exhaustive scoring, in calls and in the true AUC of the winner, and how often a winner is promoted.

The stand-in's prompts differ by known amounts. It measures the search, and says nothing of Claude.
"""

import argparse
import json
from statistics import fmean, stdev

import numpy as np

from llmevalrec_core.randomness import generator
from llmevalrec_core.settings.optimize import SearchSettings
from tests.support.prompted import BASE, WAYS, PromptedClaude, search_in_process, variant_of

IMPRESSIONS = 1000
"""The whole log, of which half is held out. Every call counts: readers', observer's, optimizer's and the test's."""
SPREAD = 0.015
PROPOSALS = [f"{way}-{step}" for way in WAYS for step in range(1, 6)]
SEARCHES = {
    "racing": {"instruction": WAYS},
    "exhaustive": {"instruction": WAYS, "scoring": "exhaustive"},
    "sequential": {"iterations": 1, "episodes": 1, "steps": len(PROPOSALS), "scoring": "exhaustive"},
}


def run(name, gain, seed):
    claude = PromptedClaude(gain, IMPRESSIONS, seed)
    finding = search_in_process(claude, SearchSettings(seed=seed, built_in_instructions=False, **SEARCHES[name]))
    return {"calls": claude.calls, "true_auc": BASE + gain(variant_of(finding.winner)), "promoted": finding.is_better}


def spread_out(seed):
    return lambda variant: generator("true auc", seed, variant).normal(0, SPREAD)


def one_better(seed):
    return lambda variant: 0.05 * (variant == PROPOSALS[seed % len(PROPOSALS)])


def paired_sd():
    claude = PromptedClaude(spread_out(0), IMPRESSIONS)
    return fmean(np.std(claude.grades(variant) - claude.grades("start")) / 9 for variant in PROPOSALS)


def main(seeds):
    runs = {name: [run(name, spread_out(seed), seed) for seed in seeds] for name in SEARCHES}
    means = {name: {key: round(fmean(one[key] for one in own), 4) for key in own[0]} for name, own in runs.items()}
    for name, mean in means.items():
        print("{:<11} {calls:>7,.0f} calls, the winner's true AUC {true_auc:.4f}".format(name, **mean))
    lost = [
        full["true_auc"] - raced["true_auc"] for full, raced in zip(runs["exhaustive"], runs["racing"], strict=True)
    ]
    result = {
        "ratio": round(means["exhaustive"]["calls"] / means["racing"]["calls"], 2),
        "auc_lost": round(fmean(lost), 4),
        "auc_lost_error": round(stdev(lost) / len(lost) ** 0.5, 4),
        "promoted_when_none_is_better": sum(run("racing", lambda _: 0, seed)["promoted"] for seed in seeds),
        "promoted_when_one_is_better": sum(run("racing", one_better(seed), seed)["promoted"] for seed in seeds),
        "seeds": len(seeds),
        "paired_sd": round(paired_sd(), 3),
    }
    print(json.dumps(result | means))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    main(range(parser.parse_args().seeds))
