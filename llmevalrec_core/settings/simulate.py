"""The settings of the main job."""

from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.inputs import InputSettings
from llmevalrec_core.settings.rankers import LineupSettings
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.settings.verdicts import VerdictSettings


class SimulateSettings(ReaderSettings, RunSettings, VerdictSettings, LineupSettings, InputSettings):
    """Simulate readers and say which rankers beat the first."""

    note: str | None = None
    """A line of your own for the summary and the report."""
