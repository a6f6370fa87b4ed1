"""What all settings have in common."""

from importlib.util import find_spec
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

DAYS = ["date", "from_", "to"]
USUAL = ["news", "clicks", "impressions", "ranker", "agent", "max_cost", "dry_run", "out"]


def _order_form(schema: dict[str, Any]) -> None:
    """Prefect's run form goes by `position`. What most runs set comes first."""
    fields = schema["properties"]
    for position, name in enumerate(dict.fromkeys([*DAYS, *schema.get("required", []), *USUAL, *fields])):
        fields.get(name, {})["position"] = position


class Settings(BaseModel):
    """A field's docstring is its help text, and an unknown key is an error."""

    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        json_schema_extra=_order_form,
    )

    @classmethod
    def within(cls, settings: Settings) -> Self:
        """This part of larger settings, so that a cache key holds only what matters to its task."""
        return cls(**{name: getattr(settings, name) for name in cls.model_fields})


class StoreSettings(Settings):
    store: str = ".llmevalrec"
    """Folder or s3://bucket/prefix that keeps results and model replies between runs."""


class RunSettings(StoreSettings):
    out: str = "results"
    """Folder or s3://bucket/prefix for the summary and the report."""
    seed: int = 0
    """Seed of every random draw."""
    dask: str | None = None
    """Address of a Dask scheduler whose workers run the tasks, such as tcp://host:8786. They must reach the store."""
    tasks_at_once: int = Field(default=8, ge=1)
    """Most tasks that run side by side on this machine. It does not limit a Dask cluster."""

    @model_validator(mode="after")
    def _dask_can_work(self) -> Self:
        if self.dask and not self.store.startswith(("s3://", "/")):
            raise ValueError("With --dask, --store must be s3://... or the absolute path of a folder that all share")
        if self.dask and not find_spec("prefect_dask"):
            raise ValueError("--dask needs the package prefect-dask, which the `dask` extra installs")
        return self
