"""The settings of a simulated A/B test."""

from typing import Self

from pydantic import Field, model_validator

from llmevalrec_core.settings.base import RunSettings, Settings
from llmevalrec_core.settings.inputs import InputSettings, Layout
from llmevalrec_core.settings.rankers import LineupSettings
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.settings.scenario import PersonaSettings, PoolSettings, Scenario


class PageSettings(Settings):
    """How readers look at a slate that is served to them."""

    slate_size: int = Field(default=10, ge=2, le=1000)
    """Articles shown in a slate."""
    position_bias: float = Field(default=0.5, ge=0, le=3)
    """Attention falls as position to the minus this power. At 0, readers look at every position alike."""
    base_ctr: float = Field(default=0.03, gt=0, le=0.5)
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
    ReaderSettings, RunSettings, PoolSettings, PageSettings, PersonaSettings, LineupSettings, Audience
):
    """Let each ranker serve its own slates to a copy of the same readers, and compare their CTR."""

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
