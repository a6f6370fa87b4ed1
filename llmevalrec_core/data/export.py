"""A simulated log in MIND's format, for tools such as NewsRecLib and Recommenders."""

import polars as pl

from llmevalrec_core.data.tables import DAY


def mind_files(articles: pl.DataFrame, log: pl.DataFrame) -> dict[str, bytes]:
    """The whole log and, where it spans days, `train/` and `dev/` (its last day) laid out like MIND's own."""
    news = _news(articles)
    files = {"news.tsv": news, "behaviors.tsv": _behaviors(log)}
    if log.select(DAY.n_unique()).item() > 1:
        # Their trainers and scorers need a click and a non-click in every impression.
        usable = pl.col("clicked").list.any() & ~pl.col("clicked").list.all()
        last_day = DAY.eq(DAY.max())
        for folder, days in {"train": ~last_day, "dev": last_day}.items():
            files[f"{folder}/news.tsv"] = news
            files[f"{folder}/behaviors.tsv"] = _behaviors(log.filter(days & usable))
    return files


def _news(articles: pl.DataFrame) -> bytes:
    fields = [pl.col(name) for name in ("category", "subcategory", "title", "abstract")]
    return _tsv(articles, [_article(pl.col("article_id")), *fields, pl.lit(""), pl.lit("[]"), pl.lit("[]")])


def _behaviors(log: pl.DataFrame) -> bytes:
    shown = log.select("candidates", "clicked").with_row_index().explode("candidates", "clicked")
    labelled = pl.format("{}-{}", _article(pl.col("candidates")), pl.col("clicked").cast(pl.Int8))
    slates = shown.select("index", slate=labelled).group_by("index", maintain_order=True).agg("slate")
    return _tsv(
        log.with_columns(slates["slate"]),
        [
            _one_word(pl.col("impression_id")),
            _one_word(pl.col("user_id")),
            pl.col("time").dt.strftime("%-m/%-d/%Y %-I:%M:%S %p"),
            pl.col("history").list.eval(_article(pl.element())).list.join(" "),
            pl.col("slate").list.join(" "),
        ],
    )


def _one_word(ids: pl.Expr) -> pl.Expr:
    return ids.str.replace_many([" ", "\t", "\n", "\r"], ["%20", "%09", "%0A", "%0D"])


def _article(ids: pl.Expr) -> pl.Expr:
    """MIND's readers take what follows a hyphen for the label."""
    return _one_word(ids).str.replace_all("-", "%2D", literal=True)


def _tsv(rows: pl.DataFrame, fields: list[pl.Expr]) -> bytes:
    lines = rows.select(pl.concat_str(fields, separator="\t"))
    return lines.write_csv(include_header=False, quote_style="never").encode()
