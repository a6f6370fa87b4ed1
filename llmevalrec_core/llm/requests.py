"""A question as the Messages API takes it."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from llmevalrec_core.llm.prices import cost_of, count_tokens, model_id
from llmevalrec_core.llm.questions import Question
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store.results import digest

THINKING_ROOM = 4000
"""Tokens added to `max_tokens` for a model that always thinks."""
USUAL_THINKING = 300
"""A dry run's guess of how many of them it uses."""


@dataclass(frozen=True)
class Request:
    key: str
    """The hash of the whole request as first asked. It names the reply in the cache and in a batch."""
    body: dict[str, Any]
    is_repeat: bool = False
    heard: int = 0
    """How many replies to it, all bad, its asker has seen."""
    shares_system: bool = False
    """Whether other requests begin with the same system prompt, so that it pays to cache it."""

    @classmethod
    def of(cls, question: Question[Any], shares_system: bool = False) -> Self:
        body: dict[str, Any] = {
            "model": question.model,
            "max_tokens": question.max_tokens,
            "messages": [{"role": "user", "content": question.prompt}],
            "output_config": {"format": {"type": "json_schema", "schema": question.schema}},
        }
        if question.system:
            body["system"] = question.system
        if off := _thinking_off(question.model):
            body["thinking"] = {"type": off}
        else:
            body["output_config"]["effort"] = "low"
            body["max_tokens"] += THINKING_ROOM
        return cls(digest(body), body, shares_system=shares_system)

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def max_tokens(self) -> int:
        """A repeat gets twice the room, in case the first reply was cut off."""
        return int(self.body["max_tokens"]) * (2 if self.is_repeat else 1)

    def params(self, settings: LLMSettings) -> dict[str, Any]:
        """What is sent. It adds to `body` only what leaves the question the same."""
        system: Any = self._system
        if self.shares_system:  # The API ignores the mark on a prompt that is too short to cache.
            system = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        model = settings.model_ids.get(self.model) or model_id(self.model, settings.provider)
        return self.body | {"model": model, "max_tokens": self.max_tokens, "system": system}

    def most(self, settings: LLMSettings) -> float:
        """Dollars to hold back for the call: a token for every two bytes, and a reply that fills `max_tokens`."""
        return cost_of(settings, self.model, len(self._text.encode()) // 2 + 200, self.max_tokens)

    def planned(self, settings: LLMSettings, example: Any) -> Usage:
        """What the call is likely to use."""
        prompt = count_tokens(self._text, self.model)
        output = count_tokens(json.dumps(example, ensure_ascii=False), self.model)
        output += 0 if "thinking" in self.body else USUAL_THINKING
        cost = cost_of(settings, self.model, prompt, output)
        return Usage(calls=1, input_tokens=prompt, output_tokens=output, cost_usd=cost)

    @cached_property
    def _system(self) -> str:
        """Gateways and local servers may ignore the schema, so the prompt says it too."""
        form = _outline(self.body["output_config"]["format"]["schema"])
        return f"{self.body.get('system', '')}\n\nReply with JSON alone: {form}".lstrip()

    @cached_property
    def _text(self) -> str:
        schema = json.dumps(self.body["output_config"]["format"]["schema"])
        return "\n".join([self._system, self.body["messages"][0]["content"], schema])


def _outline(schema: dict[str, Any]) -> str:
    if "properties" in schema:
        return "{" + ", ".join(f'"{name}": {_outline(own)}' for name, own in schema["properties"].items()) + "}"
    if "items" in schema:
        return f"[{_outline(schema['items'])}, ...]"
    return " | ".join(map(json.dumps, schema["enum"])) if "enum" in schema else str(schema["type"])


def _thinking_off(model: str) -> str | None:
    """The `thinking.type` that turns thinking off, for the models that have one."""
    if "sonnet-5-5" in model:
        return "between_tools"
    return "disabled" if re.search(r"haiku-5-5|-4-\d|(sonnet|opus)-5(?!-\d)", model) else None
