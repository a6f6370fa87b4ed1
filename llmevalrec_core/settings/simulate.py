"""The settings of the main job."""

from typing import Self

from pydantic import Field, model_validator

from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.inputs import InputSettings
from llmevalrec_core.settings.rankers import LineupSettings, RankerSpec, Source
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.settings.scenario import PersonaSettings, PoolSettings, Scenario
from llmevalrec_core.settings.verdicts import VerdictSettings


class ComparisonSettings(ReaderSettings, RunSettings, VerdictSettings, LineupSettings, InputSettings):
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
            self.require_room_for(self.slate_size)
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
