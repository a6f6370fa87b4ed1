"""Who reads, and what they are offered, where no log of slates says so."""

from pydantic import Field

from llmevalrec_core.settings.base import Settings


class PersonaSettings(Settings):
    personas: str | None = None
    """Make every reader synthetic: `catalogue`, `claude`, or a file with a column `interests`."""

    @property
    def persona_file(self) -> str | None:
        return None if self.personas in ("catalogue", "claude") else self.personas


class PoolSettings(Settings):
    """The candidate pipeline, which is the same for every ranker that serves slates."""

    candidates: int = Field(default=50, ge=2, le=1000)
    """Articles from which a ranker makes each slate that it serves."""
    articles_per_day: int = Field(default=500, ge=2)
    """Most articles that come out on a simulated day, when rankers serve slates."""
    fresh_days: int = Field(default=2, ge=1, le=30)
    """Days for which an article stays a candidate."""
    category_share: float = Field(default=0.3, gt=0, le=1)
    """Most that one category may have of the candidates, as long as there are others."""

    def require_room_for(self, slate_size: int) -> None:
        if slate_size > self.candidates:
            raise ValueError(f"--slate-size {slate_size} needs at least as many --candidates, not {self.candidates}")


class Scenario(Settings):
    """What these settings mean for a dataset."""

    synthetic: bool = False
    """Whether the real log's users stay out of the simulation."""
    pool: PoolSettings | None = None
    """With it, the dataset's slates are the candidates from which a ranker has yet to choose."""
