"""Writing a run's results where people look for them."""

from collections.abc import Mapping
from typing import Any

from prefect.artifacts import create_markdown_artifact

from llmevalrec_core.report.outputs import write_out
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.store.housekeeping import record_run


def publish(
    command: str, settings: RunSettings, summary: dict[str, Any], files: Mapping[str, bytes], markdown: str
) -> None:
    """To `--out`, the store's list of runs, and the Prefect UI. Every flow ends with this, in a task of its own."""
    write_out(settings.out, summary, files)
    record_run(command, settings, summary)
    create_markdown_artifact(markdown, key=command, description=f"The outcome of {command}")
