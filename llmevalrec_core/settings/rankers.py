"""Which rankers are compared, and how they are run."""

import re
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, PlainSerializer, field_validator, model_validator

from llmevalrec_core.settings.base import Settings
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.verdicts import MetricSettings, TrainingSettings

HIDDEN = "(hidden)"
_URL = r"https?://"


def without_secrets(ranker: str) -> str:
    """Hides a URL's credentials and query."""
    if not (url := re.search(_URL, ranker, re.IGNORECASE)):
        return ranker
    address = re.sub(r"^.*@", f"{HIDDEN}@", ranker[url.end() :], flags=re.DOTALL)
    # An @ in the query leaves no telling where the credentials end.
    unclear = re.search(r"[?#].*@", ranker[url.end() :], re.DOTALL)
    return ranker[: url.end()] + (HIDDEN if unclear else re.sub(r"[?#].*", f"?{HIDDEN}", address, flags=re.DOTALL))


Source = Annotated[str, PlainSerializer(without_secrets, when_used="json")]
"""As JSON, which is how settings reach manifests and Prefect, it holds no secret."""


class RankerOptions(Settings):
    ranker_timeout: float = Field(default=60, gt=0, le=86_400)
    """Seconds that your own ranker has to load, and then to score each batch, retries included."""
    ranker_batch: int = Field(default=200, ge=1)
    """Slates in each call to your own ranker."""
    fit_timeout: float = Field(default=3600, gt=0, le=86_400)
    """Seconds that your own ranker has for each call to `fit` or `learn`."""
    fit_share: float = Field(default=0.5, gt=0, le=1)
    """Share of --clicks, from its start, that a ranker is trained on. Later rows correct its figures."""
    word_vectors: str | None = None
    """GloVe's text file, for nrms, naml and caum. Without it, they learn their word vectors."""


class RankerSpec(RankerOptions):
    """One ranker, as the tasks see it."""

    name: str
    source: Source = Field(repr=False)
    """A built-in ranker's name, or where the user's own is."""

    @classmethod
    def parse(cls, ranker: str) -> Self:
        """From a built-in name, or NAME=SOURCE."""
        name, equals, source = ranker.partition("=")
        if re.match(_URL, name, re.IGNORECASE):
            raise ValueError("an endpoint needs a name, as in NAME=https://...")
        if not name or (equals and not source):
            raise ValueError("a ranker is a built-in name or NAME=SOURCE, and neither part may be empty")
        if HIDDEN in source:
            raise ValueError(f"the address of {name} was copied from a record that hides its secrets; give it in full")
        return cls(name=name, source=source or name)

    @property
    def kind(self) -> Literal["endpoint", "python", "plain"]:
        """A plain source is a built-in name or a file."""
        if re.match(_URL, self.source, re.IGNORECASE):
            return "endpoint"
        return "python" if re.fullmatch(r"[\w.]+:[\w.]+", self.source) else "plain"


class RankerSettings(Settings):
    ranker: list[Source] = Field(min_length=1, repr=False)
    """Rankers to compare, the baseline first: a built-in name, NAME=FILE, NAME=module:object or NAME=https://..."""

    @field_validator("ranker")
    @classmethod
    def _names_differ(cls, rankers: list[str]) -> list[str]:
        for name, count in Counter(RankerSpec.parse(ranker).name for ranker in rankers).items():
            if count > 1:
                raise ValueError(f"two rankers are called {name!r}; name one with NAME=...")
        return rankers

    @property
    def rankers(self) -> list[RankerSpec]:
        return [self.spec_of(ranker) for ranker in self.ranker]

    def spec_of(self, ranker: str) -> RankerSpec:
        return RankerSpec.parse(ranker)


class LineupSettings(TrainingSettings, RankerOptions, RankerSettings):
    """Rankers that are run here, and not merely read from files."""

    @model_validator(mode="after")
    def _trained_rankers_exist(self) -> Self:
        if self.ranker and (unknown := self.trained_until.keys() - {spec.name for spec in self.rankers}):
            raise ValueError(f"--trained-until names {min(unknown)!r}, which is not among --ranker")
        return self

    def spec_of(self, ranker: str) -> RankerSpec:
        return super().spec_of(ranker).model_copy(update=dict(RankerOptions.within(self)))


class ScoreSettings(MetricSettings, Layout, RankerSettings):
    clicks: str
    """A log with labels, real or exported by `simulate`."""
    ranker: list[Source] = Field(min_length=1, repr=False)
    """Prediction files to compare, the baseline first, each as NAME=FILE."""
    out: str | None = None
    """Folder or s3://bucket/prefix for the summary and the report."""
    seed: int = 0
    """Seed of the resampling."""
