"""The agent that needs no key, and the paper's two baselines."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from llmevalrec_core.data.article_stats import ArticleStats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.users.affinity import already_read, share_of, shared_words, similarities

OLD = 48
"""Hours past which age counts no further, since a short log cannot tell."""


@dataclass(frozen=True)
class EmbeddedAgent:
    """Reads the history through embeddings and words, and the news cycle through age, exposure and clicks."""

    stats: ArticleStats

    def signals(self, slates: Slates) -> pl.DataFrame:
        similarity, nearest = similarities(slates)
        age, clicks = self.stats.age(slates), self.stats.real
        title_length = slates.catalogue.articles["title"].str.len_chars().to_numpy()[slates.articles]
        signals = {
            "similarity": similarity,
            "nearest": nearest,
            "words": np.sqrt(shared_words(slates)),
            **{label: np.sqrt(share_of(slates, label)) for label in ("category", "subcategory", "topic")},
            "read": already_read(slates),
            "title_length": np.log(title_length.clip(20, 200)),
            "age": np.log1p(age.clip(max=OLD)),
            "breaking": np.exp(-age / 3),
            "unseen": age == 0,
            **{f"exposure_{hours}h": np.log(self.stats.exposure(slates, hours) + 0.02) for hours in (0.25, 6, 24)},
            "clicks_1h": np.log(clicks.click_ratio(slates, 1, imagined=1)),
            "clicks_24h": np.log(clicks.click_ratio(slates, 24, imagined=3)),
            "shown_today": clicks.met_today(slates, clicked=False),
            "read_today": clicks.met_today(slates, clicked=True),
            "category_today": clicks.met_today(slates, clicked=True, label="category"),
        }
        return pl.DataFrame(signals).cast(pl.Float32)


class SimilarityAgent:
    """Clicks by mean similarity to the history, and nothing else."""

    def signals(self, slates: Slates) -> pl.DataFrame:
        return pl.DataFrame({"similarity": similarities(slates)[0]}).cast(pl.Float32)


class RandomAgent:
    """Finds all candidates alike."""

    def signals(self, slates: Slates) -> pl.DataFrame:
        return pl.DataFrame({"indifference": np.zeros(len(slates.articles), np.float32)})
