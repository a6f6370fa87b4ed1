"""Writing a run's results where people look for them."""

from prefect.artifacts import create_markdown_artifact

from llmevalrec_core.evaluation.results import Summary
from llmevalrec_core.report.markdown import markdown
from llmevalrec_core.report.outputs import write_out
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.store.housekeeping import record_run


def publish(
    command: str, settings: RunSettings, summary: Summary, files: dict[str, bytes], report: str | None = None
) -> None:
    """To `--out`, the store's list of runs, and the Prefect UI. Every flow ends with this, in a task of its own."""
    write_out(settings.out, summary, files)
    record_run(command, settings, summary.model_dump())
    create_markdown_artifact(markdown(summary, report), key=command, description=f"The outcome of {command}")
