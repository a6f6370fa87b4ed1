"""The settings of `validate`."""

from datetime import datetime

from pydantic import Field

from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.rankers import LineupSettings, Source
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.settings.simulate import ComparisonSettings
from llmevalrec_core.settings.verdicts import VerdictSettings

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

    @property
    def simulation(self) -> ComparisonSettings:
        shared = {name: value for name, value in self if name in ComparisonSettings.model_fields}
        return ComparisonSettings(**shared, impressions=self.clicks)
