"""Tells a failure in one line. With a traceback, bad input would look like a crash."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from prefect import get_run_logger
from prefect.client.schemas import State
from prefect.runtime import deployment
from prefect.states import Failed

from llmevalrec_core.errors import IncompleteRun, InputError, LLMEvalRecError
from tasks.publishing import post_notice


def failed(error: LLMEvalRecError) -> State[Any]:
    """The end of a run, with the cause in one line. A caller of the flow still gets the error raised."""
    cause = in_form_words(str(error)) if deployment.id else str(error)
    get_run_logger().error(cause)
    if not isinstance(error, IncompleteRun):
        post_notice(cause)
    return Failed(name="BadInput" if isinstance(error, InputError) else "Failed", message=cause, data=error)


def in_form_words(text: str) -> str:
    """The option --max-cost is the form's field Max Cost."""
    return re.sub(r"(?<![^\s(])--([a-z][a-z-]*)", lambda flag: f"“{flag[1].replace('-', ' ').title()}”", text)


@contextmanager
def naming_refusals() -> Iterator[None]:
    """Of the Prefect server, such as a 403 for a wrong key, or for what a plan of Prefect Cloud does not allow."""
    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:
        if not isinstance(cause := error.__cause__ if isinstance(error, RuntimeError) else error, httpx.HTTPError):
            raise
        why = str(cause) or "It does not answer."
        if isinstance(cause, httpx.HTTPStatusError):
            why = f"{cause.response.status_code} {cause.response.reason_phrase} {cause.response.text[:500]}"
        url = cause.request.url.copy_with(userinfo=b"", query=None)
        raise LLMEvalRecError(f"Cannot use the Prefect server at {url}: {' '.join(why.split())}") from error


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect calls any error unexpected. Ours are in the log already."""
    return not (record.exc_info and isinstance(record.exc_info[1], LLMEvalRecError))


for logger in ("prefect.task_runs", "prefect.flow_runs"):
    logging.getLogger(logger).addFilter(_is_news)
