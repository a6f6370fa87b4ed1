"""Finds a user's `module:object`, in the working directory or among the installed packages."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from llmevalrec_core.errors import InputError

OURS = ("flows", "tasks")
"""Our top-level packages, whose names users' projects often have too."""


class _TheirsFirst:
    """Without this, a folder of theirs that has no __init__.py would lose to our package of that name."""

    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(Path.cwd())]) if name in OURS else None


@contextmanager
def their_imports() -> Iterator[None]:
    """Within it, imports work as in a script in the working directory."""
    here, ours = str(Path.cwd()), _unloaded()
    sys.path.insert(0, here)
    sys.meta_path.insert(0, _TheirsFirst)
    try:
        yield
    finally:
        sys.meta_path.remove(_TheirsFirst)
        sys.path.remove(here)
        sys.path.append(here)  # Their functions may import more when they are called.
        _unloaded()
        sys.modules.update(ours)


def find_object(source: str) -> Any:
    """Call it within `their_imports`. Raises InputError if there is none, and whatever the module raises."""
    module, _, attributes = source.partition(":")
    try:
        found: Any = import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        hint = " Leave out the .py." if module.endswith(".py") else ""
        raise InputError(f"there is no module {module!r} in the working directory or installed.{hint}") from error
    for attribute in attributes.split("."):
        if (found := getattr(found, attribute, None)) is None:
            raise InputError(f"{module} has no {attributes!r}.")
    return found


def _unloaded() -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in OURS}
