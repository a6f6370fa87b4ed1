"""The settings of the weekly prompt search."""

from llmevalrec_core.settings.nights import WindowSettings
from llmevalrec_core.settings.optimize import OptimizeSettings


class RelearnSettings(WindowSettings, OptimizeSettings):
    """Search again for the Claude agent's prompt, on the newest real clicks. Paths may hold {date}."""
