"""A module per command. Each imports its flow only when it runs, so that `--help` answers at once."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, TypeVar

from llmevalrec_core.settings.base import Settings

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Command(Generic[S]):
    help: str
    usage: str
    settings: type[S]
    run: Callable[[S], dict[str, Any]]
    show: Callable[[dict[str, Any]], None]
    """Prints the summary that `run` returned, for people."""
    writes_out: bool = True


def all_commands(first_argument: str = "") -> dict[str, Command[Any]]:
    """By name. If the argument names one, only that one is loaded."""
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    wanted = [first_argument] if first_argument in names else names
    return {name: import_module(f"{__name__}.{name}").COMMAND for name in wanted}
