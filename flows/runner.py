"""Where mapped tasks run: on threads or, with `--dask`, on a cluster."""

import gc
import signal
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self

from prefect.runtime import flow_run
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from llmevalrec_core.arrays import one_blas_thread
from llmevalrec_core.settings.base import RunSettings

COLLECT_AFTER = 50_000
"""New objects. At Python's default, calls in flight grow old and set off full collections, a tenth of a run's time."""


def task_runner() -> Any:
    return SettingsRunner()


def run_settings() -> RunSettings:
    """Those of the running flow."""
    settings = flow_run.parameters.get("settings")
    return settings if isinstance(settings, RunSettings) else RunSettings()


class SettingsRunner(TaskRunner[Any]):
    """Prefect fixes a flow's runner where the flow is defined. This one leaves the choice to each run's settings."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._stack = ExitStack()

    def duplicate(self) -> Self:
        return type(self)()

    def submit(self, task: Any, parameters: dict[str, Any], wait_for: Any = None, dependencies: Any = None) -> Any:
        return self._chosen.submit(task, parameters, wait_for, dependencies)

    def __enter__(self) -> Self:
        super().__enter__()
        # Importing Polars makes Ctrl-C wait for the end of any wait, and that for a batch can last a day.
        signal.siginterrupt(signal.SIGINT, True)
        self._stack.enter_context(one_blas_thread())
        self._stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(COLLECT_AFTER)
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)
        super().__exit__(*failure)

    @cached_property
    def _chosen(self) -> Any:
        settings = run_settings()
        if settings.dask:
            from flows.cluster import ClusterRunner  # Dask is an extra.

            return self._stack.enter_context(ClusterRunner(settings.dask, settings.tasks_at_once))
        return self._stack.enter_context(ThreadPoolTaskRunner(settings.tasks_at_once))
