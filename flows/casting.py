"""The part of a flow that settles who plays the readers."""

from dataclasses import dataclass
from typing import Any

from llmevalrec_core.agents.spec import AgentSpec
from llmevalrec_core.gues.versions import Prompts
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.store.results import Ref
from tasks.casting import set_aside_seen


@dataclass(frozen=True)
class Cast:
    profiler: AgentSpec
    agent: AgentSpec
    dataset: Ref
    """Its real log holds only the labels that this agent may be calibrated and checked on."""
    facts: dict[str, Any]
    """What the summary says about the agent."""


def cast_readers(store: str, dataset: Ref, settings: ReaderSettings) -> Cast:
    profiler, facts = AgentSpec.of_profiler(settings), {"agent": settings.agent}
    if settings.agent != "claude":
        return Cast(profiler, AgentSpec.of_agent(settings), dataset, facts)
    prompt = Prompts(store).chosen(settings.prompt)
    if prompt.seen_until:
        dataset = set_aside_seen(store, dataset, prompt.seen_until)
    return Cast(profiler, AgentSpec.of_agent(settings, prompt.text), dataset, {**facts, "prompt": prompt.name})
