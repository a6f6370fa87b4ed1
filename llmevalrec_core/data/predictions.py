"""A ranker's scores from a file: a table of scores, MIND's leaderboard format, or NewsRecLib's JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints, flat
from llmevalrec_core.data.columns import Column
from llmevalrec_core.data.files import File
from llmevalrec_core.data.reader import Table, read_table
from llmevalrec_core.data.rows import ORIGIN, decoded, located, note_rows, opening_lines, read_lines, reject
from llmevalrec_core.data.tables import POOL, has_pools, has_reused_id, mind_ids
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

type Articles = Literal["candidates", "pool"]

ITEM = ["impression_id", "article_id"]
LEADERBOARD = r"^\s*[^\s,]+\s+\["


class ItemIndex:
    """Finds a table's rows by impression and article. A join on ten million pairs of strings would take gigabytes."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._ids = [pl.Enum(rows[name].unique(maintain_order=True)) for name in ITEM]
        self._width = len(self._ids[1].categories) + 1
        keys = self._numbers(rows["impression_id"], 0) * self._width + self._numbers(rows["article_id"], 1)
        order = np.argsort(keys)
        self._keys, self._rows = np.append(keys[order], np.iinfo(np.int64).max), np.append(order, -1)

    @property
    def has_repeats(self) -> bool:
        return bool((self._keys[1:] == self._keys[:-1]).any())

    def find(self, impressions: pl.Series, sizes: Ints, articles: pl.Series) -> Ints:
        """The row of each of the `articles`, of which each impression has so many; -1 where there is none."""
        keys = np.repeat(self._numbers(impressions, 0) * self._width, sizes) + self._numbers(articles, 1)
        places = np.searchsorted(self._keys, keys)
        rows: Ints = np.where(self._keys[places] == keys, self._rows[places], -1)
        return rows

    def _numbers(self, ids: pl.Series, column: int) -> Ints:
        """From 1, and 0 for an id that the table lacks."""
        return (ids.cast(self._ids[column], strict=False).to_physical().cast(pl.Int64) + 1).fill_null(0).to_numpy()


@dataclass(frozen=True)
class Predictions:
    path: str
    rows: pl.DataFrame
    """A row per impression with `ranks`, or a row per candidate with `score`."""
    by_user: bool = False
    """NewsRecLib scores each user's articles, under the ids of our export. `impression_id` then holds the user."""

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

    def of_pools(self, log: pl.DataFrame, *, whole: bool) -> Floats:
        """Like `scores`, with NaN for the unshown articles that the file lacks: its ranker would not show those."""
        shown = self.scores(log, whole=whole)
        return self.lookup(log, "pool") if has_pools(log) else shown

    def lookup(self, log: pl.DataFrame, of: Articles = "candidates") -> Floats:
        """Like `scores`, with NaN for whatever the file lacks."""
        if "ranks" not in self.rows:
            return np.r_[self.rows["score"].to_numpy(), np.nan][self._find(log, of)]
        ranked, scores = self._from_ranks(log)
        if ranked == of:
            return scores
        return Predictions(self.path, _items(log, ranked).with_columns(score=scores)).lookup(log, of)

    def left_out(self, *logs: pl.DataFrame, of: Articles = "pool") -> list[str]:
        """Notes on the rows that none of the logs has a use for."""
        ids = pl.concat(self._keyed(log)["impression_id"] for log in logs)
        known = self.rows["impression_id"].is_in(ids.implode())
        counts = {"are for impressions that no log holds": (~known).sum()}
        if "score" in self.rows:
            used = np.zeros(self.rows.height + 1, bool)
            for log in logs:
                used[self._find(log, of)] = True
            where = "outside their impression's pool" if of == "pool" else "that were not shown"
            counts[f"score articles {where}"] = known.sum() - int(used[:-1].sum())
        return [
            f"{count:,} of the {self.rows.height:,} rows of {self.path} {what}, and are left out."
            for what, count in counts.items()
            if count
        ]

    @cached_property
    def index(self) -> ItemIndex:
        return ItemIndex(self.rows)

    def _keyed(self, log: pl.DataFrame) -> pl.DataFrame:
        return log.with_columns(impression_id=mind_ids(log["user_id"], "U")) if self.by_user else log

    def _find(self, log: pl.DataFrame, of: Articles) -> Ints:
        lists = _articles(log, of)
        articles = mind_ids(flat(lists), "N") if self.by_user else flat(lists)
        return self.index.find(self._keyed(log)["impression_id"], Groups.of(lists).sizes, articles)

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

    A pool holds what any of the files scores, sorted by id. An impression gets none if its id means another one in
    the `rival` log.
    """
    tables = [file.rows.select(ITEM) for file in files if "score" in file.rows and not file.by_user]
    if not tables or has_pools(log):
        return log
    own = log if rival is None else log.remove(has_reused_id(log, rival))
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
    rows = read_table(path, layout, RANKS, BY_USER, SCORES, special=_read_special)
    if "_ranks" in rows:
        reject(rows, ~pl.col("impression_id").is_first_distinct(), "impression id {impression_id} is repeated")
        return Predictions(path, rows.rename({"_ranks": "ranks"}))
    by_user = "_user" in rows
    rows = rows.rename({"_user": "impression_id"}, strict=False)
    reject(rows, ~pl.col("score").is_finite().fill_null(False), "score is empty, or not a finite number")
    if not (whole := Predictions(path, rows, by_user)).index.has_repeats:
        return whole
    note_rows(rows, ~pl.struct(*ITEM, "score").is_first_distinct(), "the row is repeated, and counts once")
    rows = rows.unique([*ITEM, "score"], keep="first", maintain_order=True)
    again = ~pl.struct(ITEM).is_first_distinct()
    reject(rows, again, "a second score for article {article_id} in impression {impression_id}")
    return Predictions(path, rows, by_user)


def _read_special(file: File) -> pl.DataFrame | None:
    if not file.is_parquet and re.match(rb'\s*\{\s*"U\d+":\s*\{', file.utf8):
        scores = [(user, *own) for user, scored in decoded(file).items() for own in scored.items()]
        return located(file, pl.DataFrame(scores, ["_user", "article_id", "score"], orient="row"))
    if not any(re.match(LEADERBOARD, line) for line in opening_lines(file)):
        return None
    line, shaped = pl.col("line"), pl.col("line").str.contains(LEADERBOARD)
    lines = read_lines(file).with_columns(line.str.strip_chars(" \t,;"))
    note_rows(lines, title := shaped.cum_sum() == 0, "this line above the ranks is passed over")
    lines = lines.filter(~title, line != "")
    reject(lines, ~(shaped & line.str.ends_with("]")), "not of the form `impression_id [rank,rank,...]`")
    halves = line.str.strip_suffix("]").str.splitn("[", 2).struct.rename_fields(["impression_id", "_ranks"])
    return lines.select(*ORIGIN, halves).unnest("line")


def _ranks(column: Column) -> pl.Series:
    text = column.values
    if text.str.contains(r"[\s;]").any():
        text = text.str.strip_chars().str.replace_all(r"\s*[\s,;]\s*", ",")
    # In slices, which reuse one another's memory.
    split = pl.first().str.split(",").cast(pl.List(pl.Float32), strict=False)
    ranks = pl.concat(part.select(split) for part in text.to_frame().iter_slices(5000)).rechunk().to_series()
    size, rank = ranks.list.len(), pl.element()
    reject(column.rows, ~ranks.list.eval(rank.is_finite().fill_null(False)).list.all(), "a rank is not a number")
    # Ranks add up to this, unless tied candidates share the best of theirs. Scores and article ids do not.
    odd = (ranks.list.sum() != size * (size + 1) / 2) | (ranks.list.min() < 1) | (ranks.list.max() > size)
    tied = [ranks.filter(odd).list.eval(rank == rank.rank(how)).list.all() for how in ("min", "max", "dense")]
    cause = (
        "the brackets hold no ranks. Ranks start at 1, for the best candidate, and stand in the candidates' order. "
        "Give scores as a table of impression_id, article_id and score"
    )
    reject(column.rows.filter(odd), ~(tied[0] | tied[1] | tied[2]), cause)
    return ranks


SCORES = Table({"score": Column.numbers, "impression_id": Column.ids, "article_id": Column.ids})
RANKS = Table({"_ranks": _ranks, "impression_id": Column.ids})
BY_USER = Table({"_user": Column.ids, "article_id": Column.ids, "score": Column.numbers})
