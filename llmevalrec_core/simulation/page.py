"""What readers do with a slate that a ranker serves them.

The calibrated agent says how much more a reader likes each candidate than the average of their pool: its appeal.
A shown article is clicked with probability base CTR x appeal x attention to its position. So random slates get the
base CTR, a better slate gets more clicks, and a poor one is likely to get none.
"""

import numpy as np
import polars as pl

from llmevalrec_core.agents.calibration import CLICKS_PER_SLATE
from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import LOG_COLUMNS
from llmevalrec_core.settings.simulate import PageSettings
from llmevalrec_core.users.profiles import ENGAGEMENT

MOST_LIKELY = 0.95


def with_activity(pools: pl.DataFrame) -> pl.DataFrame:
    """How much each reader clicks, against the average one. It stays as it was when the test began."""
    keenness = ENGAGEMENT.replace_strict(CLICKS_PER_SLATE, return_dtype=pl.Float64)
    return pools.with_columns(activity=keenness / keenness.mean())


def shown(pools: Slates, liking: Floats, scores: Floats, page: PageSettings, seed: int) -> pl.DataFrame:
    """The log of what was displayed, with each article's `probability` and `clicked`.

    `ranked`, `appeal` and `scores` run over the whole pool, in the ranker's order. `floor` and `ceiling` are the
    CTR that a random slate and the best slate would have had.
    """
    groups, activity = pools.groups, pools.log["activity"].to_numpy()
    appeal = liking * groups.spread(activity / groups.mean(liking))
    slates, on_page = Groups(groups.sizes.clip(max=page.slate_size)), groups.place < page.slate_size
    order = pools.in_order_of(scores, seed)
    chosen, best = order[on_page], groups.best_first(appeal)[on_page]
    probabilities = click_probabilities(appeal[chosen], slates, page)
    # The number goes with reader, day and article, so luck is the same in every arm that shows it.
    clicked = pools.uniform("click", seed)[chosen] < probabilities
    return pools.log.select(LOG_COLUMNS).with_columns(
        candidates=slates.nest(flat(pools.log["candidates"]).gather(chosen)),
        positions=slates.nest((slates.place + 1).astype(np.int32)),
        clicked=slates.nest(clicked),
        ranked=groups.nest(pools.articles[order]),
        appeal=groups.nest(appeal[order]),
        scores=groups.nest(scores[order].astype(np.float64)),
        probability=slates.nest(probabilities),
        floor=pl.Series(page.base_ctr * activity),
        ceiling=pl.Series(slates.mean(click_probabilities(appeal[best], slates, page))),
    )


def click_probabilities(appeal: Floats, slates: Groups, page: PageSettings) -> Floats:
    """For articles in the ranker's order. Those that the page has no room for get none."""
    attention = (slates.place + 1.0) ** -page.position_bias * (slates.place < page.slate_size)
    mean = slates.sum(attention) / slates.sizes.clip(1, page.slate_size)
    probabilities: Floats = page.base_ctr * appeal * attention / slates.spread(mean)
    return probabilities.clip(max=MOST_LIKELY)


def overlap(pools: Slates, signals: pl.DataFrame, scores: Floats) -> float:
    """The share of a ranker's ordering that the agent's own features explain, as R squared. Claude's grade is none."""
    groups = pools.groups
    ranks = pl.DataFrame({"pool": groups.owner, "score": scores}).select(pl.col("score").rank().over("pool"))
    y = groups.centre(ranks.to_series().to_numpy())
    x = groups.centre(signals.drop("grade", "place", strict=False).to_numpy())
    explained = x.T @ y
    return float(explained @ np.linalg.pinv(x.T @ x, 1e-9, hermitian=True) @ explained / (y @ y + 1e-9))
