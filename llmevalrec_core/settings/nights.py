"""The settings of runs that go day by day."""

import datetime
from typing import Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.simulate import ComparisonSettings

DATE = "{date}"
USUAL_WAIT = 120
LONGEST_BACKFILL = 1000


def above_dates(out: str) -> str:
    """The folder that holds all the nights."""
    return (out.partition(DATE)[0].rpartition("/")[0] or ".") if DATE in out else out


class WindowSettings(Layout):
    window: int = Field(default=7, ge=1, le=366)
    """Days of real clicks to use: the last that have any, strictly before the day."""
    skip: list[datetime.date] = []
    """Days to leave out on purpose, with their real clicks. Later runs remember a night that was left out."""
    marker: str | None = None
    """File, such as _SUCCESS, that lies in or beside a dump once it is whole."""
    settle: float = Field(default=5, ge=0)
    """Seconds for which a dump must lie unchanged before it is read."""

    def day_at(self, time: datetime.datetime) -> datetime.date:
        return time.astimezone(ZoneInfo(self.timezone)).date()


class NightSettings(WindowSettings, ComparisonSettings):
    """`{date}` in a path stands for a day, as YYYY-MM-DD."""

    days: SkipJsonSchema[int] = 1
    """Not used: a night is one day."""
    series: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    """Name of the nights that share a trend and readers' memory. By default, those with the same inputs do."""
    again: bool = False
    """Run days that are finished, too."""
    export_mind: bool = False
    """Also write each night's simulated log in MIND's format."""

    @property
    def daily_rankers(self) -> dict[str, str]:
        """The paths of the rankers whose scores come as a file a day."""
        return {spec.name: spec.source for spec in self.rankers if DATE in spec.source}

    @property
    def awaited(self) -> list[str]:
        """The paths that must have the night's own day."""
        return [path for path in (self.news, self.impressions, *self.daily_rankers.values()) if path]

    @property
    def other_rankers(self) -> Self:
        """These settings without those rankers."""
        return self.model_copy(update={"ranker": [ranker for ranker in self.ranker if DATE not in ranker]})

    @property
    def top_folder(self) -> str:
        return above_dates(self.out)

    def out_of(self, day: datetime.date) -> str:
        return (self.out if DATE in self.out else f"{self.out.rstrip('/')}/{DATE}").replace(DATE, str(day))


class NightlySettings(NightSettings):
    """Simulate one day from its dumps, and add it to the cumulative verdict."""

    date: datetime.date | None = None
    """The day to simulate. By default it follows from the run's scheduled time, --timezone and --lag."""
    lag: int = Field(default=1, ge=0, le=366)
    """Days by which the simulated day lies before the run."""
    wait: float | None = Field(default=None, ge=0)
    """Minutes to wait for a late dump: 120, or none if --date is given."""
    catch_up: int = Field(default=7, ge=0, le=366)
    """Days to look back for nights that failed, or whose dumps have changed."""

    def day_of(self, scheduled: datetime.datetime) -> datetime.date:
        return self.date or self.day_at(scheduled) - datetime.timedelta(self.lag)

    @property
    def patience(self) -> float:
        """In minutes."""
        return (0 if self.date else USUAL_WAIT) if self.wait is None else self.wait


class BackfillSettings(NightSettings):
    """Run the nights of a range of days."""

    from_: datetime.date = Field(title="From")
    """The first day."""
    to: datetime.date
    """The last day."""
    days_at_once: int = Field(default=2, ge=1)
    """Independent days that run side by side, if they do not ask Claude. Each needs the memory of a night."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not 0 <= (self.to - self.from_).days < LONGEST_BACKFILL:
            raise ValueError(f"--from and --to must span 1 to {LONGEST_BACKFILL:,} days, in that order")
        return self
