"""What every flow shares: where its tasks run, and how it ends."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property, wraps
from typing import Any, Self

from coolname.data import config as word_lists
from prefect import Flow, flow, get_client, get_run_logger
from prefect.runtime import deployment, flow_run
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from rich.markup import escape
from rich.progress import track

from flows.terminal import stderr
from llmevalrec_core.arrays import one_blas_thread
from llmevalrec_core.errors import IncompleteRun, LLMEvalRecError
from llmevalrec_core.evaluation.results import CostPlan, RankerSummary, Section, Summary
from llmevalrec_core.pipeline.outputs import Result, check_out, output_of
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.schedules import placed, reserve
from llmevalrec_core.pipeline.steps import Job, Outcome
from llmevalrec_core.report.render import notice_of
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.nights import NightlySettings
from tasks.failures import failed
from tasks.publishing import post_notice, publish
from tasks.steps import map_tasks

_settings = ContextVar[RunSettings]("settings")
"""Of the run under way, for its task runner."""


def job_flow[S: RunSettings](
    run_name: str | Callable[[Any], str],
) -> Callable[[Callable[[S], Section]], Flow[[S], Section]]:
    """A flow whose page in the UI has a telling name, and says how it ended."""

    def as_flow(job: Callable[[S], Section]) -> Flow[[S], Section]:
        @wraps(job)
        def run(settings: S) -> Any:
            _name_run(run_name(settings) if callable(run_name) else run_name.format(settings=settings))
            try:
                _reserve_for_cron(settings)
                summary = job(placed(settings))
            except LLMEvalRecError as error:
                return failed(error)
            if not isinstance(summary, Summary):
                post_notice(notice_of(summary))
            return summary

        return flow(task_runner=SettingsTaskRunner(), persist_result=False)(run)

    return as_flow


@contextmanager
def prefect_runner(settings: RunSettings) -> Iterator[Runner]:
    """Gives the pipeline Prefect's `map`."""
    check_out(settings)
    # Importing Polars makes Ctrl-C wait for the end of any wait, and that for a batch can last a day.
    signal.siginterrupt(signal.SIGINT, True)
    with _settings.set(settings), one_blas_thread(), Runner(settings, _map_with_progress, _say) as run:
        yield run


def published(command: str, settings: RunSettings, result: Result | CostPlan) -> Section:
    """The summary, once the result is out."""
    if isinstance(result, CostPlan):
        return result
    run = f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}-{str(flow_run.id)[-8:]}" if deployment.id else None
    publish(output := output_of(command, settings, result, run))
    return complete(output.summary)


def complete[S: Section](summary: S) -> S:
    """Fails a run in which a ranker or a system did. The others' results are out by then."""
    if isinstance(summary, Summary) and summary.errors:
        causes = " ".join(f"{name}: {error}" for name, error in summary.errors.items())
        raise IncompleteRun(
            f"A {'ranker' if isinstance(summary, RankerSummary) else 'system'} failed. {causes}", summary
        )
    return summary


def is_generated(name: str) -> bool:
    """Prefect does not record who named a run, but it draws names such as brave-otter from these lists."""
    lists: list[Any] = [*word_lists.values()]
    known = {word for own in lists for phrase in [own.get("words", []), *own.get("phrases", [])] for word in phrase}
    return name.count("-") == 1 and known.issuperset(name.lower().split("-"))


def _name_run(name: str) -> None:
    """A name that a person typed stays."""
    if is_generated(str(flow_run.name)):
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(flow_run.id, name)


def _reserve_for_cron(settings: RunSettings) -> None:
    """A `nightly` that is given no date is taken for a scheduled one. A deployment makes its own reservation."""
    if isinstance(settings, NightlySettings) and not (settings.date or settings.dry_run or deployment.id):
        reserve(settings, is_deployed=False)


def _map_with_progress(jobs: Sequence[Job]) -> Iterator[Outcome]:
    title, is_shown = jobs[0].title.partition(", shard")[0], stderr.is_terminal
    yield from track(map_tasks(jobs), escape(title), len(jobs), console=stderr, transient=True, disable=not is_shown)


def _say(line: str) -> None:
    """On the terminal, and in the run's log."""
    stderr.print(line, style="dim", soft_wrap=True)
    get_run_logger().info(line)


class SettingsTaskRunner(TaskRunner[Any]):
    """Threads or, with `--dask`, a cluster. Prefect itself fixes a flow's task runner where the flow is defined."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._stack = ExitStack()

    def duplicate(self) -> Self:
        return type(self)()

    def submit(self, task: Any, parameters: dict[str, Any], wait_for: Any = None, dependencies: Any = None) -> Any:
        try:
            return self._chosen.submit(task, parameters, wait_for, dependencies)
        except OSError as error:
            raise LLMEvalRecError(f"Cannot reach the Dask scheduler: {error}") from error

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)
        super().__exit__(*failure)

    @cached_property
    def _chosen(self) -> Any:
        settings = _settings.get()
        if settings.dask:
            from prefect_dask.task_runners import DaskTaskRunner  # It is an extra.

            return self._stack.enter_context(DaskTaskRunner(address=settings.dask))
        return self._stack.enter_context(ThreadPoolTaskRunner(settings.tasks_at_once))
