"""Where a Prefect worker finds the deployed flows, such as `llmevalrec_core.entrypoints.nightly`.

A worker looks in its working folder first, and many have a `flows`, `tasks` or `deployments` package of their own
there. So the way to ours leads through the one package whose name nobody else has.
"""

import sys
from importlib import import_module
from pathlib import Path


def __getattr__(name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    sys.path.insert(0, ours := str(Path(__file__).parents[1]))
    try:
        return getattr(import_module("deployments.forms"), name)
    finally:
        sys.path.remove(ours)
