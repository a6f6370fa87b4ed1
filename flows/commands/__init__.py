"""A module per command. Each imports its flow only when it runs, so that `--help` answers at once."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from llmevalrec_core.settings.base import Settings

COMMANDS = {
    "demo": "Run `simulate` on a made-up sample, with no key and no server.",
    "inspect": "Say what is read from the inputs of `simulate`, and what is wrong with them.",
    "simulate": "Simulate readers, and say which rankers beat the first.",
    "score": "Measure prediction files on a labelled log. Nothing is simulated.",
    "validate": "Hide the later labels of a log, simulate them, and compare.",
    "abtest": "Simulate an A/B test, in which each ranker serves its own slates.",
    "optimize": "Learn the Claude agent's prompt from real clicks, by Guided Episodic Search.",
    "prompts": "List the Claude agent's prompts, promote one, or undo a promotion.",
    "nightly": "Simulate one day from daily dumps, and add it to the cumulative verdict. Paths may hold {date}.",
    "backfill": "Run `nightly` for a range of days, both ends included.",
    "deploy": "Register a deployment of each flow with the server at PREFECT_API_URL.",
    "runs": "List the runs that have finished in a store.",
    "prune": "Remove old cached results. Paid replies and readers' memory go only if named.",
    "converse": "Have a simulated seeker talk with recommenders, and write the dialogues for `judge`.",
    "judge": "Have Claude score dialogues with recommenders, and say which systems beat the first.",
}


@dataclass(frozen=True)
class Command[S: Settings]:
    usage: str
    settings: type[S]
    run: Callable[[S], dict[str, Any]]
    show: Callable[[dict[str, Any]], None]
    """Prints the summary that `run` returned, for people."""
    writes_out: bool = True


def load_command(name: str) -> Command[Any]:
    command: Command[Any] = import_module(f"{__name__}.{name}").COMMAND
    return command


def all_settings() -> list[type[Settings]]:
    return [load_command(name).settings for name in COMMANDS]
