"""The nights that belong together, and what the store knows of each."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import PurePath
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from llmevalrec_core.nights.dumps import Arrivals, dated, days_between
from llmevalrec_core.nights.memory import Memory
from llmevalrec_core.nights.trend import NightComparison
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import FORMAT, Ref, digest

FOLDER = f"nights/v{FORMAT}"
SHARED = {"news", "clicks", "impressions", "users", "agent", "seed"}
"""The settings that nights must share to be one series, unless it is named."""
INCIDENTAL = {
    *("store", "dask", "tasks_at_once", "shard_size", "batch", "dry_run", "max_cost", "prices", "in_flight"),
    *("model_ids", "timeout", "skip", "again", "marker", "settle"),
}
"""The settings that change no figure."""
FORGIVEN_AFTER = 7
"""Days after which failed attempts from before the first result are no longer called gaps."""


class Record(BaseModel):
    format: int = FORMAT
    day: date
    state: Literal["begun", "skipped", "incomplete", "finished"]
    """In an incomplete night, a ranker failed."""
    key: str = ""
    """Made from all that decided the night."""
    dumps: dict[str, str] = {}
    """The stamp of each daily dump that it read."""
    published: str = ""
    """Made from its summary, for another run may write to the same `--out`."""
    owes_alerts: bool = False
    """Until they have been raised, so that a crash in between loses none."""
    names_assumptions: bool = False
    """Whether its versions say what `trained_until` and `position_bias` were. The first release's do not."""
    memory: str | None = None
    contests: list[NightComparison] = []
    damaged: str = Field(default="", exclude=True)
    """The path of its file, if that was cut short."""


def summary_stamp(summary: dict[str, Any]) -> str:
    return digest(summary | {"llm": None})


def read_records(address: str, folder: str = FOLDER) -> list[Record]:
    """By default, those of every series."""
    store = open_store(address)

    def read(key: str) -> Record:
        data = store.get(key) or b""
        try:
            return Record.model_validate_json(data)
        except ValidationError:  # The night is to run again.
            day = date.fromisoformat(PurePath(key).stem)
            return Record(day=day, state="skipped" if b'"skipped"' in data else "begun", damaged=f"{address}/{key}")

    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(read, store.listing(folder)))


def deciding_settings(settings: NightSettings, **options: Any) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(NightSettings.model_fields) - INCIDENTAL, **options)


class Series:
    def __init__(self, settings: NightSettings) -> None:
        self.name = self.name_of(settings)
        self._settings, self._store = settings, open_store(settings.store)
        self._folder = f"{FOLDER}/{self.name}"
        self.records = {record.day: record for record in read_records(settings.store, self._folder)}

    @staticmethod
    def name_of(settings: NightSettings) -> str:
        return settings.series or digest(settings.model_dump(include=SHARED))[:8]

    def save(self, record: Record) -> None:
        self.records[record.day] = record
        if not self._settings.dry_run:
            self._store.put(f"{self._folder}/{record.day}.json", record.model_dump_json().encode())

    def begin(self, day: date) -> None:
        """Leaves word of the attempt, so that the next night catches up even if this is the first."""
        if not self._settings.dry_run:
            self._store.create(f"{self._folder}/{day}.json", Record(day=day, state="begun").model_dump_json().encode())

    def skip(self, days: Iterable[date]) -> None:
        for day in days:
            self.save(Record(day=day, state="skipped"))

    @property
    def skipped(self) -> set[date]:
        return {day for day, record in self.records.items() if record.state == "skipped"}

    def before(self, day: date) -> list[Record]:
        return [self.records[own] for own in sorted(self.records) if own < day]

    def has_read(self, pattern: str) -> bool:
        return any(dated(pattern, day) in record.dumps for day, record in self.records.items())

    def gaps(self, day: date) -> list[date]:
        """The earlier days that have no result, and were not skipped."""
        return [own for own in self._days_before(day, FORGIVEN_AFTER) if self.lacks(own)]

    def lacks(self, day: date) -> bool:
        return day not in self.records or self.records[day].state == "begun"

    def to_catch_up(self, day: date, within: int, arrivals: Arrivals) -> list[date]:
        """The days before `day`, from the first that failed or whose dumps have changed. Later ones build on it."""
        days = [own for own in self._days_before(day, within) if (day - own).days <= within]
        return next((days[place:] for place, own in enumerate(days) if self._is_behind(own, arrivals)), [])

    def key(self, day: date, inputs: str) -> str:
        """`inputs` stands for the dumps and the rankers. The earlier nights count too, for their trend and memory."""
        earlier = [(own.day, own.state == "skipped", own.key) for own in self.before(day) if own.state != "begun"]
        return digest(inputs, deciding_settings(self._settings), earlier)

    def is_finished(self, day: date, inputs: str, summary: dict[str, Any]) -> bool:
        record, wanted = self.records.get(day), ("finished", self.key(day, inputs), summary_stamp(summary))
        return record is not None and (record.state, record.key, record.published) == wanted

    def memory_before(self, day: date) -> Ref[Memory] | None:
        """None once it has been pruned."""
        kept = [Ref(self._settings.store, record.memory, Memory) for record in self.before(day) if record.memory]
        return kept[-1] if kept and kept[-1].is_whole() else None

    def _days_before(self, day: date, within: int) -> list[date]:
        """From the first result, or from a recent attempt. An old attempt may be no more than a mistyped date."""
        skipped = self.skipped
        tried = [own for own in self.records.keys() - skipped if not self.lacks(own) or (day - own).days <= within]
        return [own for own in days_between(min(tried, default=day), day - timedelta(1)) if own not in skipped]

    def _is_behind(self, day: date, arrivals: Arrivals) -> bool:
        record = self.records.get(day)
        if record is None or record.state != "finished":
            return True
        # A dump that is gone is no correction. Nor are clicks that came late: the next night takes them up.
        now = arrivals.daily_stamps(day)
        return any(now.get(path, stamp) != stamp for path, stamp in record.dumps.items()) and not arrivals.missing(day)
