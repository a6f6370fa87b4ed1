"""`llmevalrec deploy`"""

from typing import Any

from flows.commands import Command, all_settings
from flows.terminal import stdout, table
from llmevalrec_core.settings.housekeeping import DeploySettings


def run(settings: DeploySettings) -> dict[str, Any]:
    from deployments.register import register
    from flows.options import read_config

    return register(settings, read_config(settings.config, all_settings()) if settings.config else {})


def show(summary: dict[str, Any]) -> None:
    deployments = table("Deployment", "Schedule", "Each run must be given")
    for name, own in summary["deployments"].items():
        deployments.add_row(name, own["cron"] or "", ", ".join(own["needs"]))
    stdout.print(deployments)
    stdout.print(f"Runs need a worker: prefect worker start --pool {summary['pool']}", style="dim")


COMMAND = Command("[--config FILE]", DeploySettings, run, show)
