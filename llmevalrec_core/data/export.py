"""A simulated log in MIND's format, for tools such as NewsRecLib and Recommenders."""

import numpy as np
import polars as pl

from llmevalrec_core.data.tables import DAY, HAS_BOTH_LABELS, mind_ids
from llmevalrec_core.randomness import generator
from llmevalrec_core.text.words import names

HISTORY = 50
"""NewsRecLib reads the first 50 clicks of a history, and the newest are the ones that matter."""
ENTITY_DIMENSIONS = 100


def mind_files(articles: pl.DataFrame, log: pl.DataFrame) -> dict[str, bytes]:
    """The whole log under its own ids and, where it spans days, `train/` and `dev/` (its last day)."""
    files = {"news.tsv": _news(articles, pl.lit(""), pl.lit("[]")), "behaviors.tsv": _behaviors(log)}
    return files | _splits(articles, log) if log.select(DAY.n_unique()).item() > 1 else files


def _splits(articles: pl.DataFrame, log: pl.DataFrame) -> dict[str, bytes]:
    """Laid out like MIND's own, down to what its trainers take for granted."""
    own, theirs = articles["article_id"], mind_ids(articles["article_id"], "N")
    log = log.with_columns(
        pl.col("candidates").list.eval(pl.element().replace(own, theirs)),
        pl.col("history").list.tail(HISTORY).list.eval(pl.element().replace(own, theirs)),
        mind_ids(log["user_id"], "U"),
    )
    # NewsRecLib keeps one score for a user and an article, so a later history would tell it of earlier clicks.
    log = log.with_columns(pl.col("history").first().over("user_id", DAY))
    last_day = DAY.eq(DAY.max())
    usable = HAS_BOTH_LABELS & (pl.col("history").list.len() > 0)
    entities, vectors = _entities(articles)
    # pandas takes an empty field for NaN, and a leading quotation mark for the start of a quoted field.
    texts = pl.col("category", "subcategory", "title").replace("", "unknown")
    articles = articles.with_columns(texts, theirs, entities, source=own)
    articles = articles.with_columns(pl.col("category", "subcategory", "title", "abstract").str.replace_all('"', "'"))
    shared = {"news.tsv": _news(articles, "id:" + _one_word(pl.col("source")), pl.col("entities")), **vectors}
    return {
        f"{folder}/{name}": data
        for folder, days in {"train": ~last_day, "dev": last_day}.items()
        for name, data in (shared | {"behaviors.tsv": _behaviors(log.filter(days & usable))}).items()
    }


def _entities(articles: pl.DataFrame) -> tuple[pl.Series, dict[str, bytes]]:
    """Each article's entities as MIND's JSON, and their vectors. With no knowledge graph to embed, an entity's vector
    is a random one of its own: it tells which articles share the entity, and no more."""
    given = pl.when(pl.col("entities").list.len() > 0).then("entities").otherwise(names(pl.col("title")))
    mentions = articles.select(Label=given).with_row_index().explode("Label", empty_as_null=True)
    ids = mind_ids("entity " + mentions["Label"].fill_null(""), "Q")
    entity = pl.struct("Label", WikidataId=ids, Confidence=pl.lit(1.0), OccurrenceOffsets=pl.concat_list(0))
    mentions = mentions.with_columns(pl.when(pl.col("Label").is_not_null()).then(entity.struct.json_encode()))
    listed = mentions.group_by("index", maintain_order=True).agg(pl.col("Label").str.join(","))["Label"]
    distinct = ids.unique().sort()
    vectors = generator("entities").normal(0, 0.1, (len(distinct), ENTITY_DIMENSIONS)).astype(np.float32)
    text = (
        pl.DataFrame(vectors)
        .insert_column(0, distinct)
        .write_csv(include_header=False, separator="\t", float_precision=2)
    )
    return ("[" + listed + "]").alias("entities"), {"entity_embedding.vec": text.encode()}


def _news(articles: pl.DataFrame, url: pl.Expr, entities: pl.Expr) -> bytes:
    fields = [pl.col(name) for name in ("category", "subcategory", "title", "abstract")]
    return _tsv(articles, [_article(pl.col("article_id")), *fields, url, entities, pl.lit("[]")])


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
