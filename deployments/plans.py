"""What each deployment is to be, given the user's config."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module, resources
from typing import Any, get_type_hints

from prefect import Flow
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.nights import DATE, NightSettings, above_dates

FOR_ONE_RUN = {"date", "again", "dry_run"}
"""Options that would spoil every scheduled run."""


@dataclass(frozen=True)
class Plan:
    name: str
    daily: bool = False
    cron: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def flow(self) -> Flow[..., Any]:
        found: Flow[..., Any] = getattr(import_module(f"flows.{self.name}"), self.name)
        return found

    def defaults(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """The part of the config that this flow takes."""
        known = self.model.model_json_schema()["properties"].keys() - FOR_ONE_RUN
        own = {key: value for key, value in config.items() if key in known and (self.daily or DATE not in str(value))}
        if not issubclass(self.model, NightSettings):  # Its results must not replace the nights'.
            own["out"] = f"{above_dates(str(config.get('out', RunSettings().out))).rstrip('/')}/{self.name}"
        return dict(to_jsonable_python(own | self.settings))

    def needs(self, config: Mapping[str, Any]) -> list[str]:
        """What a run must still be given. A value that the flow can never take is an error."""
        try:
            self.model.model_validate(self.defaults(config))
        except ValidationError as error:
            needs = []
            for problem in error.errors():
                where, cause = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
                if where and problem["type"] != "missing":
                    raise InputError(f"{where}, for {self.name}: {cause}.") from error
                needs.append(where.rstrip("_") or cause.partition(". ")[0])
            return needs
        return []

    @property
    def model(self) -> type[RunSettings]:
        model: type[RunSettings] = get_type_hints(self.flow.fn)["settings"]
        return model


def read_plans() -> list[Plan]:
    listed = tomllib.loads(resources.files(__package__).joinpath("flows.toml").read_text())
    return [Plan(name, **plan) for name, plan in listed.items()]
