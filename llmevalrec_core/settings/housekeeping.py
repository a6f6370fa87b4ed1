"""The settings of the commands that look after the store and the deployments."""

from typing import Literal, Self

from pydantic import Field, model_validator

from llmevalrec_core.settings.base import Settings, StoreSettings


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


class DeploySettings(Settings):
    config: str | None = None
    """The file whose options become each deployment's defaults."""
    deployment: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    """Name for a second set of deployments, as in nightly/staging. By default each has its flow's name."""
    pool: str = "llmevalrec"
    """Work pool. A process pool is made if there is none of this name."""
    cron: dict[str, str] = {}
    """Schedules in the config's time zone, such as nightly="0 5 * * *"."""
    secrets: dict[str, str] = {}
    """Environment variables to fill from Secret blocks, such as ANTHROPIC_API_KEY=anthropic-key."""
    notify: str | None = None
    """Notification block, such as slack-webhook/news-team, to tell of a worse verdict or a failed trust check."""
    working_dir: str | None = None
    """Folder in which the worker runs the flows. By default this one, unless the store and --out are on S3."""
    report_url: str | None = Field(default=None, pattern=r"^https?://[^@?#]+$")
    """Address at which a browser finds the config's `out`, such as that of `llmevalrec serve`. Run pages link to it."""


class ServeSettings(Settings):
    out: str = "results"
    """Folder or s3://bucket/prefix whose reports are served."""
    host: str = "127.0.0.1"
    """Address to listen on. Any other than this needs PREFECT_API_AUTH_STRING, as NAME:PASSWORD."""
    port: int = Field(default=4201, ge=1, le=65_535)
    """Port to listen on."""


class PromptsSettings(StoreSettings):
    show: str | None = None
    """Print the text of this prompt."""
    use: str | None = None
    """Promote this prompt, so that runs use it unless they name another."""
    undo: bool = False
    """Undo the last promotion."""

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if sum(map(bool, (self.show, self.use, self.undo))) > 1:
            raise ValueError("Give only one of --show, --use and --undo")
        return self
