"""What all settings have in common."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A field's docstring is its help text, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def within(cls, settings: "Settings") -> Self:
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
