"""Where the logs are, and how to read them."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.base import Settings

MAX_POOL_ROWS = 3_000_000

COLUMNS = [
    *("article_id", "title", "abstract", "category", "subcategory", "entities", "published"),
    *("impression_id", "user_id", "time", "history", "clicked", "position", "shown", "propensity"),
    *("candidates", "clicks", "positions", "pool", "propensities", "score", "interests", "engagement"),
]


class Layout(Settings):
    """How a team's own files spell things."""

    columns: dict[str, str] = {}
    """Your name for each of our columns, such as user_id=visitor."""
    timezone: str = "UTC"
    """Time zone in which days begin, and of times that carry no offset."""
    time_format: str | None = None
    """strftime pattern of the times, needed where they are ambiguous, as 03/04/2024 is."""

    @field_validator("columns")
    @classmethod
    def _are_ours(cls, columns: dict[str, str]) -> dict[str, str]:
        if unknown := [name for name in columns if name not in COLUMNS]:
            raise ValueError(f"{unknown[0]!r} is none of our columns. Write OURS=YOURS, with {', '.join(COLUMNS)}")
        return columns

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, OSError) as error:
            raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Copenhagen") from error
        return name


class InputSettings(Layout):
    news: str
    """Articles: MIND's news.tsv, EB-NeRD's articles.parquet, or your own table."""
    clicks: str | None = None
    """The small real log, with labels."""
    impressions: str | None = None
    """Slates to simulate; any labels are ignored. By default, those of a --clicks log with pools, or random ones."""
    users: int | None = Field(None, ge=1)
    """Readers to simulate: a stable panel of the users of --impressions (all), or on random slates (1000)."""
    days: int = Field(7, ge=1, le=366)
    """Days of random slates. The last is scored."""
    slate_size: int | None = Field(None, ge=1, le=1000)
    """Slots that each ranker fills from a log's pools (as many as were shown), or candidates in a random slate (20)."""
    max_pool_rows: int = Field(MAX_POOL_ROWS, ge=1000)
    """Articles in the pools of each log. Beyond so many, the lift in clicks is measured on a sample of impressions."""

    @property
    def made_slate_size(self) -> int:
        """Of random and served slates."""
        if self.slate_size == 1:
            raise InputError("--slate-size must be at least 2, unless a log has pools.")
        return self.slate_size or 20
