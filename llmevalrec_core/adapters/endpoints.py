"""JSON over HTTP. No message here quotes an address or a reply, since either may hold a secret."""

import os
import re
from contextlib import suppress
from typing import Any

import httpx2
import tenacity

from llmevalrec_core.errors import InputError, RankerError

ATTEMPTS = 4
MAX_WAIT = 10


class _TransientError(RankerError):
    """A failure that another attempt may not meet."""

    wait = 0.0


class Endpoint:
    """`name` chooses the variable that holds its header. `timeout` is for each attempt. Threads may share one."""

    def __init__(self, name: str, url: str, timeout: float) -> None:
        self._url = _parsed(url)
        self._client = httpx2.Client(headers=_header(name), timeout=timeout)

    def post(self, request: dict[str, Any], attempts: int = ATTEMPTS) -> Any:
        """The decoded reply. Raises RankerError."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            stop=tenacity.stop_after_attempt(attempts),
            wait=_pause,
            reraise=True,
        )
        try:
            return retrying(self._attempt, request)
        except _TransientError as error:
            raise RankerError(f"{error} That was the last of {attempts} attempts.") from None

    def _attempt(self, request: dict[str, Any]) -> Any:
        try:
            response = self._client.post(self._url, json=request)
        except httpx2.HTTPError as error:
            raise _TransientError(f"The endpoint gave no answer ({type(error).__name__}).") from None
        if not response.is_success:
            raise _refusal(response)
        try:
            return response.json()
        except ValueError:
            raise RankerError("The endpoint's reply is not JSON.") from None


def _parsed(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if (parsed := httpx2.URL(url)).host:
            return parsed
    raise InputError("its address is not a valid URL.")


def _header(name: str) -> dict[str, str]:
    """Each endpoint has a variable of its own, so that one team's token is not sent to another's server."""
    variable = "LLMEVALREC_HEADER_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
    if not (line := os.environ.get(variable, "").strip()):
        return {}
    if not (header := re.fullmatch(r"([\w-]+): *([ -~]+)", line, re.ASCII)):
        raise InputError(f"{variable} must be a whole header, such as `Authorization: Bearer TOKEN`.")
    return {header[1]: header[2]}


def _refusal(response: httpx2.Response) -> RankerError:
    message = f"The endpoint answered with status {response.status_code}."
    if response.status_code not in (408, 429) and not response.is_server_error:
        return RankerError(message)
    error, asked = _TransientError(message), response.headers.get("Retry-After", "")
    error.wait = min(float(asked), MAX_WAIT) if asked.isdecimal() else 0
    return error


def _pause(attempt: tenacity.RetryCallState) -> float:
    asked: float = getattr(attempt.outcome and attempt.outcome.exception(), "wait", 0)
    return max(asked, tenacity.wait_exponential(0.25)(attempt))
