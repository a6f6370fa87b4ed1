"""A ranker's scores from a file: MIND's leaderboard format, or a table of scores."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.data.files import File, read_files
from llmevalrec_core.data.rows import ORIGIN, opening_lines, read_lines, read_table, reject, require
from llmevalrec_core.data.values import ids, numbers
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

COLUMNS = ["impression_id", "article_id", "score"]
_LEADERBOARD = r"^\s*[^\s,]+\s+\["


@dataclass(frozen=True)
class Predictions:
    path: str
    rows: pl.DataFrame
    """A row per impression with `ranks`, or a row per candidate with `score`."""

    def scores(self, log: pl.DataFrame, *, whole: bool) -> Floats:
        """A score per candidate of `log`. Impressions that the file lacks get NaN, unless it must be `whole`."""
        scores = self._from_ranks(log) if "ranks" in self.rows else self._from_scores(log)
        groups = Groups.of(log["candidates"])
        missing = np.bincount(groups.find(np.flatnonzero(np.isnan(scores))), minlength=len(groups))
        if (gaps := np.flatnonzero((missing > 0) & (whole | (missing < groups.sizes)))).size:
            first = log.row(int(gaps[0]), named=True)
            article = first["candidates"][np.isnan(scores[groups.owner == gaps[0]]).argmax()]
            raise InputError(
                f"{self.path}: misses {gaps.size:,} of {log.height:,} impressions, wholly or in part. "
                f"The first is impression {first['impression_id']}, with no score for article {article}."
            )
        return scores

    def _from_ranks(self, log: pl.DataFrame) -> Floats:
        slates = log.select("impression_id", size=pl.col("candidates").list.len())
        found = slates.join(self.rows, on="impression_id", how="left", maintain_order="left")
        found = found.with_columns(given=pl.col("ranks").list.len())
        cause = "{given} ranks for the {size} candidates of impression {impression_id}"
        reject(found, pl.col("given") != pl.col("size"), cause)
        lacking = pl.lit(float("nan"), pl.Float32).repeat_by(pl.col("size") * pl.col("ranks").is_null())
        return -flat(found.select(pl.col("ranks").fill_null(lacking)).to_series()).to_numpy()

    def _from_scores(self, log: pl.DataFrame) -> Floats:
        shown = log.select("impression_id", article_id="candidates").explode("article_id")
        return shown.join(self.rows, on=COLUMNS[:2], how="left", maintain_order="left")["score"].to_numpy()


def read_predictions(path: str, layout: Layout) -> Predictions:
    rows = pl.concat((_read_part(file, layout) for file in read_files(path)), how="diagonal")
    if "ranks" in rows:
        reject(rows, ~pl.col("impression_id").is_first_distinct(), "impression id {impression_id} is repeated")
    else:
        rows = rows.unique(COLUMNS, keep="first", maintain_order=True)
        again = ~pl.struct(COLUMNS[:2]).is_first_distinct()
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
