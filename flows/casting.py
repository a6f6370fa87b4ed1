"""The part of a flow that settles who plays the readers."""

from dataclasses import dataclass
from typing import Any

from llmevalrec_core.agents.cast import Role
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.store.results import Ref


@dataclass(frozen=True)
class Cast:
    profiler: Role
    agent: Role
    study: Ref
    """Its real log holds only the labels that this agent may be calibrated and checked on."""
    facts: dict[str, Any]
    """What the summary says about the agent."""


def cast_readers(store: str, study: Ref, settings: ReaderSettings) -> Cast:
    return Cast(Role.of_profiler(settings), Role.of_agent(settings), study, {"agent": settings.agent})
