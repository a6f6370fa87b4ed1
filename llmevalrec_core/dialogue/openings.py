"""Where simulated dialogues start: ReDial's and OpenDialKG's openings and items, in iEvaLM's layout."""

from collections import Counter
from typing import Any

import polars as pl
from pydantic import Field, TypeAdapter

from llmevalrec_core.data.files import beside, find_files, read_files
from llmevalrec_core.data.rows import decoded
from llmevalrec_core.dialogue.dialogues import Dialogue, Record, Turn
from llmevalrec_core.dialogue.formats import checking, read_entries
from llmevalrec_core.dialogue.titles import names_any
from llmevalrec_core.errors import InputError
from llmevalrec_core.randomness import keys, uniform
from llmevalrec_core.settings.dialogues import OpeningInputs

VALUES = 4
"""The most values of one attribute, such as actors, in an item's description."""


class _Seed(Record):
    dialog_id: str
    turn_id: str = "1"
    context: list[str]
    """The seeker and the recommender by turns. The first is empty if the recommender began."""
    rec: list[str] = Field(min_length=1)

    def opening(self) -> Dialogue:
        said = ((n % 2, text) for n, text in enumerate(self.context) if text.strip())
        turns = [Turn(role="assistant" if is_reply else "user", content=text) for is_reply, text in said]
        name, earlier = f"{self.dialog_id}-{self.turn_id}", max(len(turns) - 1, 0)
        targets = list(dict.fromkeys(self.rec))
        return Dialogue(id=name, system="", user=self.dialog_id, messages=turns, earlier=earlier, targets=targets)


class _Item(Record, extra="allow"):
    name: str = Field(min_length=1)

    def about(self) -> str:
        facts = {key: value for key, value in (self.model_extra or {}).items() if value and not key.endswith("_id")}
        return "; ".join(f"{key}: {_listed(value)}" for key, value in facts.items())


def locate(inputs: OpeningInputs) -> tuple[str, str]:
    """The paths of the openings and of the items."""
    inner = f"{inputs.openings.rstrip('/')}/seeds.jsonl"
    openings = inner if any(find_files(inner)) else inputs.openings
    return openings, inputs.items or beside(openings, "items.json")


def read_items(path: str) -> pl.DataFrame:
    """Each item's `name`, and what is known `about` it."""
    items: dict[str, str] = {}
    for file in read_files(path):
        with checking(file.name):
            listed = TypeAdapter(dict[str, _Item]).validate_python(decoded(file))
        items |= {item.name: item.about() for item in listed.values()}
    if not items:
        raise InputError(f"{path}: there is no item in it.")
    return pl.DataFrame({"name": list(items), "about": list(items.values())})


def read_openings(path: str, items: pl.DataFrame) -> tuple[list[Dialogue], Counter[str]]:
    """Dialogues that await a system's reply, and the reasons for which others were left out."""
    catalogue, skipped, openings = set(items["name"]), Counter[str](), dict[str, Dialogue]()
    for where, entry in read_entries(path):
        with checking(where):
            opening = _Seed.model_validate(entry).opening()
        if reason := _obstacle(opening, catalogue):
            skipped[reason] += 1
        elif openings.setdefault(opening.id, opening) is not opening:
            raise InputError(f"{where}: an earlier opening has the same dialog_id and turn_id.")
    if not openings:
        reasons = "".join(f" {count:,}: {reason}." for reason, count in skipped.items())
        raise InputError(f"{path}: no opening can be used.{reasons}")
    return list(openings.values()), skipped


def sample(openings: list[Dialogue], size: int, seed: int) -> list[Dialogue]:
    """A larger sample holds every smaller one, so that raising its size asks nothing twice."""
    order = uniform("opening", seed, keys(pl.Series([opening.id for opening in openings]))).argsort()
    return [openings[place] for place in order[:size]]


def _obstacle(opening: Dialogue, catalogue: set[str]) -> str | None:
    if not catalogue.issuperset(opening.targets):
        return "a target is not among the items"
    if not opening.messages or opening.messages[-1].role != "user":
        return "the seeker does not speak last"
    if any(names_any(turn.content, opening.targets) for turn in opening.messages):
        return "a target is already named"
    return None


def _listed(value: Any) -> str:
    return ", ".join([*dict.fromkeys(map(str, value))][:VALUES]) if isinstance(value, list) else str(value)
