"""The `llmevalrec` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

from flows.commands import COMMANDS, all_settings, load_command
from flows.options import add_options, read_settings
from flows.server import server_unless_set
from flows.terminal import show_plan, stderr
from llmevalrec_core.errors import IncompleteRun, InputError, LLMEvalRecError
from llmevalrec_core.settings.base import RunSettings

QUIET = {
    # A failure is told once, in one line. A real server still gets the logs.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    given = vars(_parser(arguments).parse_args(arguments))
    command, as_json, config = load_command(given.pop("command")), given.pop("json"), given.pop("config")
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)

    def show(summary: dict[str, Any]) -> None:
        if as_json:
            print(json.dumps(summary, indent=2))
        else:
            (show_plan if _is_plan(summary) else command.show)(summary)

    try:
        settings = read_settings(command.settings, given, config, all_settings() if config else [])
        # Dask's workers could not reach a server of ours on loopback.
        needs_server = command.writes_out and isinstance(settings, RunSettings) and not settings.dask
        with server_unless_set() if needs_server else nullcontext(), redirect_stdout(sys.stderr):  # Rankers may print.
            summary = command.run(settings)
    except LLMEvalRecError as error:
        if isinstance(error, IncompleteRun):
            show(error.summary.model_dump())
        stderr.print(f"llmevalrec: {error}", style="red", soft_wrap=True)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        stderr.print("llmevalrec: interrupted. The same command goes on from here.")
        return 130
    show(summary)
    if command.writes_out and not _is_plan(summary) and (out := getattr(settings, "out", None)):
        stderr.print(f"Results are in {out}", style="dim", soft_wrap=True)
    return 0


def _is_plan(summary: dict[str, Any]) -> bool:
    return set(summary) == {"llm"}


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    """Only the command that the arguments name is loaded, and gets its options."""
    parser = argparse.ArgumentParser(
        prog="llmevalrec",
        description="Find out whether a news ranker beats production before you have the traffic for an A/B test.",
        epilog="Start with `llmevalrec demo`. Exit status: 0 done, 2 bad input or usage, 1 any other failure.",
    )
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        own = choices.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name not in arguments[:1]:
            continue
        command = load_command(name)
        own.usage = f"llmevalrec {name} {command.usage} [options]".replace("  ", " ")
        add_options(own, command.settings)
        own.add_argument(
            "--config", metavar="FILE", help="TOML file with any of these options. Options given here win."
        )
        own.add_argument("--json", action="store_true", help="Print the summary as JSON, and nothing else.")
    return parser


if __name__ == "__main__":
    sys.exit(main())
