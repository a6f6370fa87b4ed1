"""The SDK's clients, and what to do about their errors. It is slow to import, so only a real call imports it."""

import os
import random
import re
from contextlib import suppress
from functools import cache
from ssl import SSLContext

import aiohttp
import anthropic
import httpx2

from llmevalrec_core.errors import ModelError

type Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock

TRIES = 10
BILLED_TRIES = 6
"""Fewer, where each may be paid for."""
NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60.0
SECRETS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN")
HINTS = {
    401: "Check ANTHROPIC_API_KEY.",
    403: "Check the credentials, and that they may use this model.",
    404: "Check the model's name.",
}


def connect(provider: str) -> Client:
    """The SDK's own retries are off, because the limit on calls in flight has to see each 429."""
    kind = anthropic.AsyncAnthropicBedrock if provider == "bedrock" else anthropic.AsyncAnthropic
    try:
        return kind(http_client=anthropic.DefaultAioHttpClient(verify=_tls()), max_retries=0)
    except Exception as error:
        raise _stop(error) from None


def timeout_for(max_tokens: int, given: float | None) -> httpx2.Timeout:
    return httpx2.Timeout(given or 60 + max_tokens / 20, connect=10)


def pause_after(error: Exception, tries: int) -> float:
    """Seconds to wait before another try. Raises if the fault will not pass, or has had its tries."""
    if not _is_transient(error):
        raise _stop(error) from None
    if tries >= (BILLED_TRIES if may_be_billed(error) else TRIES):
        raise _stop(error, f" after {tries} tries") from None
    asked = 0.0
    if isinstance(error, anthropic.APIStatusError):
        with suppress(ValueError):
            asked = float(error.response.headers.get("retry-after", 0))
    return min(max(FIRST_PAUSE * 2.0 ** (tries - 1) * random.uniform(0.3, 1), asked), LONGEST_PAUSE)


def is_crowding(error: Exception) -> bool:
    """Whether the API asks for fewer calls. Bedrock says so with 503."""
    return isinstance(error, anthropic.APIStatusError) and error.status_code in (429, 503, 529)


def may_be_billed(error: Exception) -> bool:
    """Whether the request may have reached the model, although no reply came."""
    if isinstance(error, anthropic.APIStatusError):
        return error.status_code in (502, 504)  # A gateway gave up waiting.
    cause: BaseException = error
    while cause.__cause__ and not isinstance(cause, NEVER_SENT):
        cause = cause.__cause__
    return _is_transient(error) and not isinstance(cause, NEVER_SENT)


def is_about_one_request(message: str) -> bool:
    """Whether a rejection is the fault of that request's text, so that the others can go on."""
    return bool(re.search(r"is too long|request_too_large|content filtering", message))


def _is_transient(error: Exception) -> bool:
    if not isinstance(error, anthropic.APIStatusError):
        return isinstance(error, anthropic.APIConnectionError | httpx2.TransportError)
    is_final = error.response.headers.get("x-should-retry") == "false" or "spend_limit" in (error.error_code or "")
    return not is_final and (error.status_code in (408, 409, 429) or error.status_code >= 500)


def _stop(error: Exception, when: str = "") -> ModelError:
    """One line, without the key: a proxy or the HTTP library may quote it."""
    if isinstance(error, anthropic.APIStatusError):
        cause = f"{error.api_message or error.message} (HTTP {error.status_code}). {HINTS.get(error.status_code, '')}"
    elif "resolve authentication" in str(error):
        cause = "there is no key. Set ANTHROPIC_API_KEY, or use --provider bedrock."
    else:
        cause = f"{error} {error.__cause__ or ''}"
    for secret in filter(None, (os.environ.get(name, "").strip() for name in SECRETS)):
        cause = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", cause)
    return ModelError(f"Claude cannot be used{when}: {' '.join(cause.split())[:400]}")


@cache
def _tls() -> SSLContext:
    """Loading the certificates takes longer than making the rest of a client."""
    return httpx2.create_ssl_context()
