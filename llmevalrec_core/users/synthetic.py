"""Readers for a product that has no log: drawn from the catalogue, or described by personas."""

import re
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from llmevalrec_core.data.columns import Column
from llmevalrec_core.data.files import File
from llmevalrec_core.data.reader import Table, read_table
from llmevalrec_core.data.rows import SEPARATORS, opening_lines, read_lines, reject
from llmevalrec_core.data.tables import IDS, history_columns
from llmevalrec_core.errors import InputError, ModelError
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import headlines
from llmevalrec_core.randomness import generator
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.store import Store
from llmevalrec_core.text.embeddings import embed

PERSONAS = pl.Schema([("interests", IDS), ("engagement", pl.String)])
HISTORY_LENGTHS = {"inactive": 5, "neutral": 20, "active": 50}
SHARPNESS = 20
"""An article whose cosine to an interest is 0.1 higher is about seven times as likely to have been read."""
SHORTLIST = 1000
QUESTIONS = 5
HEADLINES = 80
_PERSONA = object_of(
    interests={"type": "array", "items": {"type": "string"}}, engagement={"type": "string", "enum": [*HISTORY_LENGTHS]}
)
SCHEMA = object_of(personas={"type": "array", "items": _PERSONA})
EXAMPLE = {"personas": [{"interests": ["local football", "house prices", "travel"], "engagement": "neutral"}] * 10}


def read_personas(path: str, layout: Layout) -> pl.DataFrame:
    table = Table({"interests": Column.phrases}, {"engagement": Column.text})
    rows = read_table(path, layout, table, special=_one_a_line)
    if rows.is_empty():
        raise InputError(f"{path}: no personas.")
    engagement = pl.col("engagement") if "engagement" in rows else pl.lit(None, pl.String)
    rows = rows.with_columns(engagement=engagement.str.to_lowercase().fill_null("neutral"))
    reject(rows, pl.col("interests").list.len().fill_null(0) == 0, "interests is empty")
    cause = "engagement is {engagement!r}, not inactive, neutral or active"
    reject(rows, ~pl.col("engagement").is_in([*HISTORY_LENGTHS]), cause)
    return rows.select(*PERSONAS)


def imagine_personas(articles: pl.DataFrame, model: Model, model_name: str, prompt: str) -> pl.DataFrame:
    """Each question shows another sample of the catalogue, so that the answers differ."""
    ids = articles.filter(pl.col("title") != "")["article_id"].to_numpy()
    samples = [generator("personas", number).permutation(ids)[:HEADLINES].tolist() for number in range(QUESTIONS)]
    catalogues = [
        "\n".join(["<catalogue>", *lines, "</catalogue>"]) for lines in headlines(articles, pl.Series(samples))
    ]
    answers = model.ask([Question(model_name, prompt, text, SCHEMA, 1500, _parse, EXAMPLE) for text in catalogues])
    if not any(answers):
        raise ModelError("Claude wrote no usable personas.")
    return pl.DataFrame([persona for answer in answers for persona in answer or []], PERSONAS)


def readers_from_personas(
    users: pl.Series, personas: pl.DataFrame, articles: pl.DataFrame, embedder: str, store: Store, seed: int
) -> pl.DataFrame:
    """Users are dealt to the personas in turn. Two of one persona have read different articles."""
    articles, personas = articles.filter(pl.col("title") != ""), personas.head(len(users))
    interests = personas["interests"].explode()
    texts = embed(pl.concat([articles["title"], articles["category"], interests]), embedder, store)
    titles, sections, wishes = np.split(texts, [articles.height, 2 * articles.height])
    subjects, histories = titles + sections / 4, {}
    bounds = personas["interests"].list.len().cum_sum().to_list()[:-1]
    for number, (own, engagement) in enumerate(zip(np.split(wishes, bounds), personas["engagement"], strict=True)):
        # The second interest gets half the reading of the first, the third a third.
        chances = softmax(SHARPNESS * subjects @ own.T, axis=0) @ (1 / np.arange(1, len(own) + 1))
        likeliest = np.argsort(-chances, kind="stable")[:SHORTLIST]
        length = min(HISTORY_LENGTHS[engagement], max(articles.height // 10, 1))
        for user in users[number :: personas.height]:
            keenness = np.log(chances[likeliest]) + generator("persona", seed, user).gumbel(size=len(likeliest))
            histories[user] = articles["article_id"].gather(likeliest[np.argsort(keenness)[-length:]])
    # Engagement goes by this count, which a small catalogue must not cut short.
    lengths = personas["engagement"].replace_strict(HISTORY_LENGTHS, return_dtype=pl.UInt32)
    history = pl.Series([histories[user] for user in users])
    return pl.select(user_id=users, history=history, history_length=lengths[np.arange(len(users)) % personas.height])


def _one_a_line(file: File) -> pl.DataFrame | None:
    """A .txt file with no header has a persona on each line."""
    fields = {field.strip(' "') for field in re.split(f"[{SEPARATORS}\n]", "".join(opening_lines(file)).lower())}
    is_plain = file.name.lower().endswith(".txt") and any(fields) and "interests" not in fields
    return read_lines(file).rename({"line": "interests"}) if is_plain else None


def _parse(reply: Any) -> list[dict[str, Any]]:
    personas = [{name: persona[name] for name in PERSONAS} for persona in reply["personas"]]
    for interests, engagement in map(dict.values, personas):
        is_text = isinstance(interests, list) and all(isinstance(one, str) and one.strip() for one in interests)
        if not (interests and is_text and engagement in HISTORY_LENGTHS):
            raise ValueError("not interests and an engagement")
    if not personas:
        raise ValueError("no personas")
    return personas


def readers_from_catalogue(articles: pl.DataFrame, count: int, seed: int) -> pl.DataFrame:
    """Readers who have each read in up to three categories, large categories being likelier."""
    sections = articles.group_by("category").agg("article_id").sort("category")["article_id"].to_list()
    sizes = np.array([len(section) for section in sections])
    histories = []
    for number in range(count):
        rng = generator("reader", seed, number)
        favourites = rng.choice(len(sizes), size=3, p=sizes / sizes.sum())
        visits = rng.choice(favourites, size=int(np.clip(rng.lognormal(2.7, 0.8), 3, 100)), p=[0.6, 0.3, 0.1])
        histories.append(
            [sections[visit][place] for visit, place in zip(visits, rng.integers(sizes[visits]), strict=True)]
        )
    user_ids = pl.Series("user_id", [f"synthetic{number + 1}" for number in range(count)], pl.String)
    return pl.select(user_ids, *history_columns(pl.lit(pl.Series(histories, dtype=IDS))))
