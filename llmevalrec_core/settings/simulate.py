"""The settings of the jobs that simulate readers: `simulate`, `validate` and `abtest`."""

from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from llmevalrec_core.settings.base import RunSettings, Settings
from llmevalrec_core.settings.inputs import InputSettings, Layout
from llmevalrec_core.settings.rankers import LineupSettings, RankerSpec, Source
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.settings.scenario import PersonaSettings, PoolSettings, Scenario
from llmevalrec_core.settings.verdicts import DecisionSettings, VerdictSettings


class ComparisonSettings(ReaderSettings, RunSettings, DecisionSettings, VerdictSettings, LineupSettings, InputSettings):
    """What every run needs that scores rankers on simulated slates."""

    note: str | None = None
    """A line of your own for the summary and the report."""


class SimulateSettings(PoolSettings, PersonaSettings, ComparisonSettings):
    """Simulate readers and say which rankers beat the first."""

    served_by: Source | None = Field(default=None, repr=False)
    """A ranker that makes the slates, in place of random ones: a name from --ranker, or anything that it takes."""

    @model_validator(mode="after")
    def _slates_have_one_source(self) -> Self:
        if self.impressions and (self.served_by or self.personas):
            option = "--served-by" if self.served_by else "--personas"
            raise ValueError(f"--impressions says who saw what, so it cannot go with {option}")
        if self.server:
            self.require_room_for(self.made_slate_size)
        return self

    @property
    def server(self) -> RankerSpec | None:
        if not self.served_by:
            return None
        return next((spec for spec in self.rankers if spec.name == self.served_by), self.spec_of(self.served_by))

    @property
    def inputs(self) -> InputSettings:
        return InputSettings.within(self)

    @property
    def scenario(self) -> Scenario:
        return Scenario(synthetic=bool(self.personas), pool=PoolSettings.within(self) if self.served_by else None)


LINE_UP = [
    *("random", "long-titles"),
    *("similarity", "words", "category", "topic"),
    *("recency", "exposure"),
    *("popularity", "trending", "click-rate"),
]


class Split(Layout):
    """A labelled log, and which of its labels the simulator may see."""

    news: str
    """Articles: MIND's news.tsv, EB-NeRD's articles.parquet, or your own table."""
    clicks: str
    """A labelled log that spans several days."""
    split: datetime
    """Labels from this date or time on are hidden, and then compared with the simulation."""
    labels: int | None = Field(None, ge=0)
    """Earlier impressions whose labels the simulator may see, drawn at random. By default, all."""
    users: int | None = Field(None, ge=1)
    """Simulate only a stable panel of this many of the later users."""


class ValidateSettings(ReaderSettings, RunSettings, VerdictSettings, LineupSettings, Split):
    """Hide the later labels of a log, simulate them, and compare."""

    ranker: list[Source] = Field(LINE_UP, min_length=1, repr=False)
    """Rankers to compare, as for `simulate`. Agreement says little with fewer than ten."""

    slate_size: int | None = Field(None, ge=1, le=1000)
    """Slots that are taken to have been shown, to check the lift against the others. By default, half a usual slate."""

    @property
    def simulation(self) -> ComparisonSettings:
        shared = {name: value for name, value in self if name in ComparisonSettings.model_fields}
        return ComparisonSettings(**shared, impressions=self.clicks)


class SlateSettings(Settings):
    """How readers look at a slate that is served to them."""

    slate_size: int = Field(default=10, ge=2, le=1000)
    """Articles shown in a slate."""
    position_bias: float = Field(default=0.5, ge=0, le=3)
    """Attention falls as position to the minus this power. At 0, readers look at every position alike."""


class PageSettings(SlateSettings):
    base_ctr: float = 0.03
    """Clicks per shown article when slates are random. It scales every CTR, and what learning rankers get to see."""


class Audience(Layout):
    news: str
    """Articles: MIND's news.tsv, EB-NeRD's articles.parquet, or your own table."""
    clicks: str | None = None
    """The small real log, with labels. It gives the readers, and calibrates the agent."""
    users: int = Field(default=1000, ge=1)
    """Readers in each arm. Synthetic ones make up for those that --clicks lacks."""
    days: int = Field(default=7, ge=1, le=366)
    """Days that the test runs. Each reader gets one slate a day."""


class ABTestSettings(
    ReaderSettings, RunSettings, PoolSettings, SlateSettings, PersonaSettings, LineupSettings, Audience
):
    """Let each ranker serve its own slates to a copy of the same readers, and compare their CTR."""

    base_ctr: float | None = Field(None, gt=0, le=0.5)
    """Clicks per shown article on random slates. By default, what gives the first ranker the CTR of --clicks."""
    note: str | None = None
    """A line of your own for the summary and the report."""

    @model_validator(mode="after")
    def _slates_can_be_filled(self) -> Self:
        self.require_room_for(self.slate_size)
        return self

    @property
    def arms(self) -> int:
        return len(self.rankers)

    @property
    def inputs(self) -> InputSettings:
        return InputSettings(**dict(Audience.within(self)), slate_size=self.slate_size)

    @property
    def scenario(self) -> Scenario:
        return Scenario(synthetic=bool(self.personas), pool=PoolSettings.within(self))


class InspectSettings(SimulateSettings):
    """Takes all of `simulate`'s options, so that only the command has to change."""

    ranker: list[Source] = Field([], repr=False)
    """Rankers to check against the inputs."""


class DemoSettings(ReaderSettings, RunSettings):
    """The sample brings its own inputs and rankers."""
