"""The `llmevalrec` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from flows.commands import COMMANDS, all_settings
from flows.options import add_options, read_settings
from flows.terminal import stderr
from llmevalrec_core.errors import IncompleteRun, InputError, LLMEvalRecError
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.verdicts import GateSettings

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
    command, as_json, config = COMMANDS[given.pop("command")], given.pop("json"), given.pop("config")
    show = _show_json if as_json else command.show
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    try:
        settings = read_settings(command.settings, given, config, all_settings())
        gate = read_settings(GateSettings, given, config, all_settings())
        with redirect_stdout(sys.stderr):  # Rankers may print.
            summary = command.run(settings)
    except LLMEvalRecError as error:
        if isinstance(error, IncompleteRun):
            show(error.summary)
        stderr.print(f"llmevalrec: {error}", style="red", soft_wrap=True)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        stderr.print("llmevalrec: interrupted. The same command goes on from here.")
        return 130
    show(summary)
    if not hasattr(summary, "errors"):  # A dry run, or a command that gives no verdict.
        return 0
    if getattr(settings, "out", None):
        stderr.print(f"Results are in {_out_of(settings)}", style="dim", soft_wrap=True)
    return 3 if gate.fail_on and _is_stopped(summary, gate) else 0


def _out_of(settings: Any) -> str:
    if not isinstance(settings, RunSettings):
        return str(settings.out)
    from llmevalrec_core.pipeline.schedules import placed

    return placed(settings).out


def _is_stopped(summary: Any, gate: GateSettings) -> bool:
    from llmevalrec_core.report.render import view_of

    stopped = [row for row in view_of(summary).decision.rows if row.verdict in gate.fail_on]
    for row in stopped:
        stderr.print(f"llmevalrec: the verdict on {row.name} is {row.verdict}, which --fail-on names.", style="red")
    return bool(stopped)


def _show_json(summary: Any) -> None:
    print(json.dumps(summary if isinstance(summary, dict) else summary.model_dump(), indent=2))


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    """Only the command that the arguments name gets its options."""
    parser = argparse.ArgumentParser(
        prog="llmevalrec",
        description="Find out whether a news ranker beats production before you have the traffic for an A/B test.",
        epilog="Start with `llmevalrec demo`. Exit status: 0 done, 2 bad input or usage, 3 a verdict that --fail-on "
        "names, 1 any other failure.",
    )
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        own = choices.add_parser(name, help=command.purpose, description=command.purpose, allow_abbrev=False)
        if name not in arguments[:1]:
            continue
        own.usage = f"llmevalrec {name} {command.usage} [options]".replace("  ", " ")
        add_options(own, command.settings)
        if command.gives_verdicts:
            add_options(own, GateSettings)
        own.add_argument(
            "--config", metavar="FILE", help="TOML file with any of these options. Options given here win."
        )
        own.add_argument("--json", action="store_true", help="Print the summary as JSON, and nothing else.")
    return parser


if __name__ == "__main__":
    sys.exit(main())
