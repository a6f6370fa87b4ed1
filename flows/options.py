"""Makes command-line options from a settings model, and the settings from those options and a config file."""

import argparse
import tomllib
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.base import USUAL, Settings

SECTIONS = {
    "inputs": "inputs",
    "rankers": "rankers",
    "verdicts": "verdicts",
    "readers": "readers",
    "scenario": "synthetic readers and served slates",
    "llm": "Claude",
    "base": "results and workers",
}
"""The heading in `--help` for the options of each settings module. A command's own come before them all."""


def add_options(parser: argparse.ArgumentParser, model: type[Settings]) -> None:
    sections = {module: parser.add_argument_group(heading) for module, heading in SECTIONS.items()}
    for name, field in sorted(_fields(model), key=lambda named: named[0] not in USUAL):
        if name == "config":  # Every command has this option. A command that declares it is told the file's path.
            continue
        kind, options = get_origin(field.annotation), dict[str, Any](metavar=_metavar(field))
        if field.annotation in (bool, bool | None):
            options = {"action": "store_true" if field.default is False else argparse.BooleanOptionalAction}
        elif kind in (list, dict):
            options |= {"action": "extend", "nargs": "+"}
        default = "" if field.is_required() or not field.default else f" Default: {field.default}."
        text = f"{field.description or ''}{default}".replace("%", "%%")
        section = sections.get(_module_of(model, name), parser)
        section.add_argument(_option(name), dest=name, default=argparse.SUPPRESS, help=text, **options)


def read_settings[S: Settings](
    model: type[S], given: dict[str, Any], config: str | None, known: Iterable[type[Settings]]
) -> S:
    """Options win over the config file. One file serves all commands: each takes the keys that it knows."""
    values: dict[str, Any] = read_config(config, known) | {"config": config} if config else {}
    values = {key: value for key, value in values.items() if key in model.model_fields}
    for name, field in _fields(model):
        if name in given:
            *sections, key = name.split(".")
            place = values
            for section in sections:
                place = place.setdefault(section, {})
            is_mapping = get_origin(field.annotation) is dict
            place[key] = place.get(key, {}) | _pairs(name, given[name]) if is_mapping else given[name]
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        where = _option(".".join(step for step in problem["loc"] if isinstance(step, str)))
        if problem["type"] == "missing":
            raise InputError(f"{where} is required.") from error
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{where}: {cause}." if problem["loc"] else f"{cause}.") from error


def read_config(path: str, known: Iterable[type[Settings]]) -> dict[str, Any]:
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
    values = {key.replace("-", "_"): value for key, value in values.items()}
    names = {name for model in known for name, _ in _fields(model)}
    sections = {name.partition(".")[0] for name in names if "." in name}
    for key, value in values.items():
        for name in [f"{key}.{inner}" for inner in value] if key in sections and isinstance(value, dict) else [key]:
            if name not in names:
                hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, names, 1))
                raise InputError(f"{path}: unknown key {name!r}.{hint}")
    return values


def _fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _module_of(model: type[Settings], name: str) -> str:
    """Where the field was first declared, unless that is in the model itself."""
    first = next(base for base in reversed(model.mro()) if name.partition(".")[0] in getattr(base, "model_fields", {}))
    return "" if first is model else first.__module__.rpartition(".")[2]


def _pairs(name: str, texts: list[str]) -> dict[str, str]:
    if lone := [text for text in texts if "=" not in text]:
        raise InputError(f"{_option(name)} takes NAME=VALUE, not {lone[0]!r}.")
    return dict(text.split("=", 1) for text in texts)


def _metavar(field: FieldInfo) -> str:
    kinds = (field.annotation, *get_args(field.annotation))
    if choices := next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), None):
        return "|".join(choices)
    if get_origin(field.annotation) is dict:
        return "NAME=VALUE"
    return "N" if int in kinds or float in kinds else "VALUE"


def _option(name: str) -> str:
    """A field such as `from_` has its underscore only because its name is a Python keyword."""
    return "--" + name.rstrip("_").replace("_", "-")
