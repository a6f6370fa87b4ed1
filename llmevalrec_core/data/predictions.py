"""A ranker's scores from a file: MIND's leaderboard format, or a table of scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.data.files import File, read_files
from llmevalrec_core.data.rows import ORIGIN, opening_lines, read_lines, read_table, reject, require
from llmevalrec_core.data.tables import IMPRESSION, POOL, has_pools
from llmevalrec_core.data.values import ids, numbers
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

type Articles = Literal["candidates", "pool"]

ITEM = ["impression_id", "article_id"]
COLUMNS = [*ITEM, "score"]
_LEADERBOARD = r"^\s*[^\s,]+\s+\["


@dataclass(frozen=True)
class Predictions:
    path: str
    rows: pl.DataFrame
    """A row per impression with `ranks`, or a row per candidate with `score`."""

    def scores(self, log: pl.DataFrame, *, whole: bool, of: Articles = "candidates") -> Floats:
        """A score per candidate, or per article of the pools. Impressions that the file lacks get NaN, unless it must
        be `whole`."""
        scores, articles = self.lookup(log, of), _articles(log, of)
        groups = Groups.of(articles)
        missing = np.bincount(groups.find(np.flatnonzero(np.isnan(scores))), minlength=len(groups))
        if (gaps := np.flatnonzero((missing > 0) & (whole | (missing < groups.sizes)))).size:
            first = int(gaps[0])
            article = articles[first][int(np.isnan(scores[groups.owner == first]).argmax())]
            raise InputError(
                f"{self.path}: misses {gaps.size:,} of {log.height:,} impressions, wholly or in part. "
                f"The first is impression {log['impression_id'][first]}, with no score for article {article}."
            )
        return scores

    def lookup(self, log: pl.DataFrame, of: Articles = "candidates") -> Floats:
        """Like `scores`, with NaN for whatever the file lacks."""
        rows = self.rows
        if "ranks" in rows:
            ranked, scores = self._from_ranks(log)
            if ranked == of:
                return scores
            rows = _items(log, ranked).with_columns(score=scores)
        return _items(log, of).join(rows, on=ITEM, how="left", maintain_order="left")["score"].to_numpy()

    def left_out(self, *logs: pl.DataFrame, of: Articles = "pool") -> list[str]:
        """Notes on the rows that none of the logs has a use for."""
        known = self.rows["impression_id"].is_in(pl.concat(log["impression_id"] for log in logs).implode())
        counts = {"are for impressions that no log holds": (~known).sum()}
        if "score" in self.rows:
            strays = self.rows.filter(known).join(pl.concat(_items(log, of) for log in logs), on=ITEM, how="anti")
            where = "outside their impression's pool" if of == "pool" else "that were not shown"
            counts[f"score articles {where}"] = strays.height
        return [
            f"{count:,} of the {self.rows.height:,} rows of {self.path} {what}, and are left out."
            for what, count in counts.items()
            if count
        ]

    def _from_ranks(self, log: pl.DataFrame) -> tuple[Articles, Floats]:
        """Ranks follow the order of the candidates or, in a file that has more of them, that of the pools."""
        found = log.select("impression_id").join(self.rows, on="impression_id", how="left", maintain_order="left")
        given = found["ranks"].list.len()
        of: Articles = "pool" if has_pools(log) and (given > log["candidates"].list.len()).any() else "candidates"
        found = found.with_columns(given=given, size=_articles(log, of).list.len())
        what = "articles in the pool" if of == "pool" else "candidates"
        cause = f"{{given}} ranks for the {{size}} {what} of impression {{impression_id}}"
        reject(found, pl.col("given") != pl.col("size"), cause)
        lacking = pl.lit(float("nan"), pl.Float32).repeat_by(pl.col("size") * pl.col("ranks").is_null())
        return of, -flat(found.select(pl.col("ranks").fill_null(lacking)).to_series()).to_numpy()


def with_pools(log: pl.DataFrame, files: Sequence[Predictions], rival: pl.DataFrame | None = None) -> pl.DataFrame:
    """Gives a log that has no pools those of the files, if they score articles that it did not show.

    A pool holds what any of the files scores, sorted by id. Ids restart between logs, as in MIND's train and dev, so
    an impression gets none if its id means another one in the `rival` log.
    """
    tables = [file.rows.select(ITEM) for file in files if "score" in file.rows]
    if not tables or has_pools(log):
        return log
    own = log if rival is None else log.join(rival.join(log, on=IMPRESSION, how="anti"), on="impression_id", how="anti")
    scored = pl.concat(tables).join(own, on="impression_id", how="semi")
    shown = _items(own.join(scored, on="impression_id", how="semi"), "candidates")
    items = pl.concat([scored, shown]).unique()
    if items.height == shown.height:
        return log
    return log.update(items.group_by("impression_id").agg(pool=pl.col("article_id").sort()), on="impression_id")


def _articles(log: pl.DataFrame, of: Articles) -> pl.Series:
    return log.select(POOL if of == "pool" and has_pools(log) else "candidates").to_series()


def _items(log: pl.DataFrame, of: Articles) -> pl.DataFrame:
    return log.select("impression_id", article_id=_articles(log, of)).explode("article_id")


def read_predictions(path: str, layout: Layout) -> Predictions:
    rows = pl.concat((_read_part(file, layout) for file in read_files(path)), how="diagonal")
    if "ranks" in rows:
        reject(rows, ~pl.col("impression_id").is_first_distinct(), "impression id {impression_id} is repeated")
    else:
        rows = rows.unique(COLUMNS, keep="first", maintain_order=True)
        again = ~pl.struct(ITEM).is_first_distinct()
        reject(rows, again, "a second score for article {article_id} in impression {impression_id}")
    return Predictions(path, rows)


def _read_part(file: File, layout: Layout) -> pl.DataFrame:
    shaped = [bool(re.match(_LEADERBOARD, line)) for line in opening_lines(file)]
    if any(shaped):
        return _read_leaderboard(read_lines(file, skip=shaped.index(True)))
    rows = read_table(file, COLUMNS, layout.columns)
    require(file, rows, *COLUMNS)
    score = numbers(rows, "score")
    reject(rows, ~score.is_finite().fill_null(False), "score is empty, or not a finite number")
    return rows.select(*ORIGIN, ids(rows, "impression_id"), ids(rows, "article_id"), score)


def _read_leaderboard(lines: pl.DataFrame) -> pl.DataFrame:
    line = pl.col("line").str.strip_chars(" \t,;")
    lines = lines.select(*ORIGIN, line).filter(pl.col("line") != "")
    shaped = pl.col("line").str.contains(_LEADERBOARD) & pl.col("line").str.ends_with("]")
    reject(lines, ~shaped, "not of the form `impression_id [rank,rank,...]`")
    halves = pl.col("line").str.head(-1).str.split_exact("[", 1).struct
    rows = lines.select(*ORIGIN, impression_id=halves[0].str.strip_chars(), ranks=halves[1].str.strip_chars())
    if rows["ranks"].str.contains(r"[\s;]").any():
        rows = rows.with_columns(pl.col("ranks").str.replace_all(r"\s*[\s,;]\s*", ","))
    rows = rows.with_columns(pl.col("ranks").str.split(",").cast(pl.List(pl.Float32), strict=False))
    finite = pl.element().is_finite().fill_null(False)
    reject(rows, ~pl.col("ranks").list.eval(finite).list.all(), "a rank is not a number")
    reject(rows, pl.col("ranks").list.min() < 1, "ranks start at 1, for the best candidate")
    return rows
