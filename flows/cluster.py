"""Runs tasks on a Dask cluster."""

from threading import Semaphore
from typing import Any

from prefect_dask.task_runners import DaskTaskRunner

from llmevalrec_core.errors import LLMEvalRecError


class ClusterRunner(DaskTaskRunner):
    """Each task has a share of the calls in flight, so only as many may run as there are shares."""

    def __init__(self, address: str, at_once: int) -> None:
        super().__init__(address=address)
        self._places = Semaphore(at_once)

    def submit(self, task: Any, parameters: dict[str, Any], wait_for: Any = None, dependencies: Any = None) -> Any:
        self._places.acquire()
        try:
            future = super().submit(task, parameters, wait_for, dependencies)
        except OSError as error:
            raise LLMEvalRecError(f"Cannot reach the Dask scheduler: {error}") from error
        future.wrapped_future.add_done_callback(lambda _: self._places.release())  # type: ignore[no-untyped-call]
        return future
