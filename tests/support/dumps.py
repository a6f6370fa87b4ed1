"""The sample as daily dumps, and the options that read them."""

from datetime import date

import polars as pl

from llmevalrec_core.settings.nights import NightlySettings
from llmevalrec_core.store import open_store
from tests.support.daily import daily_files

DAYS = [date(2024, 3, day) for day in (4, 5, 6, 7)]


def write_dumps(sample, folder="dumps", names=("good", "poor"), histories=True):
    rankers = {names[0]: sample.ranker("good", 0.3), names[1]: -sample.ranker("poor", 1)}
    for name, data in daily_files(sample, 2, histories=histories, **rankers):
        open_store(folder).put(name, data)


def options(folder="dumps"):
    paths = {name: f"{folder}/{{date}}/{name}.parquet" for name in ("news", "clicks", "impressions", "good", "poor")}
    rankers = [f"{name}={paths.pop(name)}" for name in ("good", "poor")]
    return paths | {"ranker": rankers, "settle": 0}


def flags(folder="dumps"):
    words = {name: " ".join(value) if isinstance(value, list) else value for name, value in options(folder).items()}
    return " ".join(["--json", *(f"--{name} {value}" for name, value in words.items())])


def span(first, last):
    return f"--from {DAYS[first]} --to {DAYS[last]}"


def night_settings(**changes):
    return NightlySettings(**options() | changes)


def dump(day, name):
    return f"dumps/{DAYS[day]}/{name}.parquet"


def edit(path, change):
    change(pl.read_parquet(path)).write_parquet(path)


def figures(summary):
    """A night's summary, without what depends on who paid for it."""
    return summary | {"llm": None}
