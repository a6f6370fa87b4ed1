"""The documented rules of the Messages API, as far as our requests touch them."""

import json
import math
import re
from dataclasses import dataclass
from typing import get_args

from anthropic.types import Model
from anthropic.types.message_create_params import MessageCreateParamsBase

from tests.support.replies import prompt_of, system_of

MODELS = get_args(get_args(Model)[0])
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}
UNSUPPORTED = {"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "uniqueItems"}
NO_WAY_OFF = {"claude-opus-5-5", "claude-opus-5-6", "claude-sonnet-5-6"}
CACHEABLE = dict.fromkeys(["claude-haiku-4-5", "claude-opus-4-5", "claude-opus-4-6"], 4096)
BEDROCK_IDS = {
    "claude-haiku-4-5-20251001-v1:0": "claude-haiku-4-5",
    "claude-opus-4-5-20251101-v1:0": "claude-opus-4-5",
    "claude-opus-4-6-v1": "claude-opus-4-6",
}
"""These models have no id without its version."""


class Rejected(Exception):
    """A `respond` function may raise this too."""

    def __init__(self, status, message, code=None, **headers):
        self.status, self.headers = status, {name.replace("_", "-"): value for name, value in headers.items()}
        self.body = {"type": "error", "error": {"type": ERROR_TYPES[status], "message": message}}
        if code:
            self.body["error"]["details"] = {"error_code": code}


@dataclass
class Stopped:
    """A reply that ends for another reason than `end_turn`."""

    reason: str
    text: str = ""


def tokens(text):
    """Claude's tokenizer is not public. This takes one for up to five letters, three digits or one sign."""
    return re.findall(r" ?(?:[A-Za-z]{1,5}|\d{1,3}|[^ ])", text)


def billed_tokens(text, model):
    """From version 4.7 on, the same text takes up to 1.35 times the tokens."""
    return math.ceil(len(tokens(text)) * (1 if re.search(r"-4-[0-6]", model) else 1.35))


def check(request):
    if unknown := set(request) - set(MessageCreateParamsBase.__annotations__):
        raise Rejected(400, f"{unknown.pop()}: Extra inputs are not permitted")
    if missing := {"model", "max_tokens", "messages"} - set(request):
        raise Rejected(400, f"{missing.pop()}: Field required")
    if (model := request["model"]) not in MODELS:
        raise Rejected(404, f"model: {model}")
    if not 0 < request["max_tokens"] <= 128_000:
        raise Rejected(400, "max_tokens: out of range")
    if request["messages"][-1]["role"] != "user" or not prompt_of(request).strip():
        raise Rejected(400, "messages: the last must be the user's, with text that is not empty")
    off = None if model in NO_WAY_OFF else "between_tools" if model == "claude-sonnet-5-5" else "disabled"
    if (thinking := request.get("thinking", {"type": "adaptive"})["type"]) not in ("adaptive", off):
        raise Rejected(400, f'"thinking.type.{thinking}" is not supported for this model.')
    if "effort" in request.get("output_config", {}) and model.startswith("claude-haiku-4"):
        raise Rejected(400, "This model does not support the effort parameter.")
    _check_schema(schema_of(request))


def schema_of(request):
    return request.get("output_config", {}).get("format", {}).get("schema", {})


def message(request, reply, cached_prefixes):
    """The API's message for this reply, cut off at `max_tokens`, with the tokens that it bills."""
    if not isinstance(reply, Stopped):
        reply = Stopped("end_turn", reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False))
    if len(written := tokens(reply.text)) > request["max_tokens"]:
        written = written[: request["max_tokens"]]
        reply = Stopped("max_tokens", "".join(written))
    system, schema = system_of(request), json.dumps(schema_of(request)) if schema_of(request) else ""
    model, prompt = request["model"], f"{system}\n{prompt_of(request)}\n{schema}"
    written = min(billed_tokens(reply.text, model), request["max_tokens"])
    usage = {"input_tokens": billed_tokens(prompt, model), "output_tokens": written}
    is_marked = isinstance(request.get("system"), list) and "cache_control" in request["system"][-1]
    if is_marked and (prefix := billed_tokens(system, model)) >= CACHEABLE.get(model, 1024):
        kind = "cache_read_input_tokens" if system in cached_prefixes else "cache_creation_input_tokens"
        usage |= {"input_tokens": usage["input_tokens"] - prefix, kind: prefix}
        cached_prefixes.add(system)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [{"type": "text", "text": reply.text}] if reply.text else [],
        "stop_reason": reply.reason,
        "usage": usage,
    }


def _check_schema(schema):
    if unsupported := UNSUPPORTED & set(schema) or ({"minItems"} if schema.get("minItems", 0) > 1 else None):
        raise Rejected(400, f"output_config.format.schema: property '{unsupported.pop()}' is not supported")
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        raise Rejected(400, "output_config.format.schema: 'additionalProperties' must be explicitly set to false")
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", []), schema.get("items")]
    for part in filter(None, inner):
        _check_schema(part)
