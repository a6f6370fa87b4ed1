"""The settings of the commands that look after the store."""

from typing import Literal

from pydantic import Field

from llmevalrec_core.settings.base import StoreSettings


class RunsSettings(StoreSettings):
    last: int = Field(default=20, ge=1)
    """How many runs to list."""


class PruneSettings(StoreSettings):
    older_than: float = Field(ge=0, le=36_500)
    """Age in days past which cached results, embeddings and records of runs go."""
    also: list[Literal["replies", "turns", "readers", "catalogue", "nights"]] = []
    """What cannot be had again for free: paid replies, systems' turns, readers' memory, past news, nights' evidence."""
    dry_run: bool = False
    """Count what would go, and remove nothing."""
