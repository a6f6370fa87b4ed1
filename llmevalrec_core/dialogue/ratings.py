"""People's ratings, from a table of their own."""

import polars as pl

from llmevalrec_core.data.files import File, read_files
from llmevalrec_core.data.rows import ORIGIN, read_table, reject
from llmevalrec_core.data.values import ids, numbers
from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.judge import SCORES
from llmevalrec_core.errors import InputError


def with_ratings(dialogues: list[Dialogue], path: str) -> list[Dialogue]:
    """A row is one person's ratings of one dialogue. Several rows for a dialogue are averaged."""
    known = pl.DataFrame([(own.id, own.system) for own in dialogues], ["id", "system"], orient="row")
    rows = pl.concat([_read(file, known.with_row_index("place")) for file in read_files(path)], how="diagonal")
    if rows.is_empty():
        raise InputError(f"{path}: there is no rating in it.")
    means = rows.group_by("place").mean().rows_by_key("place", named=True, unique=True)
    rated = list(dialogues)
    for place, ratings in means.items():
        given = {name: rating for name, rating in ratings.items() if rating is not None}
        rated[place] = rated[place].model_copy(update={"ratings": rated[place].ratings | given})
    return rated


def _read(file: File, known: pl.DataFrame) -> pl.DataFrame:
    rows = read_table(file, ["id", "system", *SCORES], {})
    scores, keys = ([name for name in names if name in rows.columns] for names in (SCORES, ["id", "system"]))
    if "id" not in keys or not scores:
        raise InputError(f"{file.name}: ratings need a column `id`, and one called `overall` or after a factor.")
    rows = rows.select(*ORIGIN, *(ids(rows, key) for key in keys), *(numbers(rows, name) for name in scores))
    reject(rows, pl.any_horizontal(pl.col(scores).is_infinite()), "a rating is infinite")
    rows = rows.join(known, on=keys, how="left", maintain_order="left")
    reject(
        rows, pl.col("place").is_null(), "no dialogue has the id {id!r}" + " and system {system!r}" * (len(keys) - 1)
    )
    reject(rows, pl.col("_row").is_duplicated(), "several systems have a dialogue {id!r}. Add a column `system`")
    return rows.select("place", *scores)
