"""The store's prompts: a file for each version, and the list of promotions."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, ValidationError

from llmevalrec_core.errors import InputError, StoreError
from llmevalrec_core.gues.results import HeldOutTest
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import FORMAT

BUILT_IN = "built-in"
VERSIONS = "prompts/versions"
PROMOTIONS = "prompts/promotions.json"


class Version(BaseModel):
    format: int = FORMAT
    name: str
    text: str
    parent: str | None = None
    created: datetime | None = None
    search: str | None = None
    """A digest of the clicks and settings of the search that found it."""
    seen_until: datetime | None = None
    """The newest impression that this search, or an ancestor's, learnt from."""
    model: str | None = None
    """The reader that it was tested with."""
    loss: str | None = None
    test: HeldOutTest | None = None
    """How it did against its parent, on held-out users."""


class Promotions(BaseModel):
    format: int = FORMAT
    promoted: list[str] = []
    """Oldest first."""
    undone: list[str] = []
    """No search promotes these again."""

    @property
    def current(self) -> str:
        return self.promoted[-1] if self.promoted else BUILT_IN


@dataclass(frozen=True)
class Prompts:
    store: str

    def chosen(self, name: str | None = None) -> Version:
        """The one named, or else the promoted one."""
        name = name or self.promotions().current
        if name == BUILT_IN:
            return Version(name=BUILT_IN, text=load_prompt("reader"))
        if name not in self._names():
            raise InputError(f"{self.store} has no prompt called {name!r}. `llmevalrec prompts` lists them.")
        return self._read(f"{VERSIONS}/{name}.json", Version)

    def all(self) -> list[Version]:
        """Oldest first."""
        found = sorted(map(self.chosen, self._names()), key=lambda version: str(version.created))
        return [self.chosen(BUILT_IN), *found]

    def add(self, version: Version) -> None:
        if version.name not in self._names():
            self._write(f"{VERSIONS}/{version.name}.json", version)

    def promotions(self) -> Promotions:
        return self._read(PROMOTIONS, Promotions)

    def promote(self, name: str) -> None:
        promotions = self.promotions()
        if self.chosen(name).name != promotions.current:
            promotions.promoted.append(name)
            self._write(PROMOTIONS, promotions)

    def undo(self) -> None:
        promotions = self.promotions()
        if not promotions.promoted:
            raise InputError(f"{self.store} has no promotion to undo.")
        promotions.undone.append(promotions.promoted.pop())
        self._write(PROMOTIONS, promotions)

    def _names(self) -> list[str]:
        return [key.rpartition("/")[2].removesuffix(".json") for key in open_store(self.store).listing(VERSIONS)]

    def _write(self, key: str, record: BaseModel) -> None:
        open_store(self.store).put(key, record.model_dump_json(indent=2).encode())

    def _read[Record: BaseModel](self, key: str, kind: type[Record]) -> Record:
        data = open_store(self.store).get(key)
        try:
            return kind.model_validate_json("{}" if data is None else data)
        except ValidationError as error:
            raise StoreError(f"{self.store}/{key} is damaged: {error.errors()[0]['msg']}.") from error
