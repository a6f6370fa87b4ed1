"""Where mapped tasks run."""

from typing import Any

from prefect.task_runners import ThreadPoolTaskRunner

WORKERS = 8
"""The most tasks of a flow that run at once."""


def task_runner() -> Any:
    return ThreadPoolTaskRunner(max_workers=WORKERS)
