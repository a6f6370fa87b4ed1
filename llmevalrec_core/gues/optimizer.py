"""The observer, which says where a prompt goes wrong, and the optimizer, which proposes the next one."""

from collections import Counter
from dataclasses import dataclass
from string import Formatter
from typing import Any, Self

from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import as_data, block, load_prompt
from llmevalrec_core.settings.base import Settings
from llmevalrec_core.store.results import digest

MAX_INSIGHTS = 3
INSIGHTS = object_of(insights={"type": "array", "items": {"type": "string"}})
PROPOSAL = object_of(template={"type": "string"})
ROOM_TO_THINK = 4000
"""Tokens. A model's thinking counts toward `max_tokens`."""


class OptimizerSpec(Settings):
    """All that decides how the observer and the optimizer behave, and so all that their cache keys need."""

    model: str
    max_length: int
    observer: str
    optimizer: str

    @classmethod
    def of(cls, model: str, max_length: int) -> Self:
        prompts = {name: load_prompt(name) for name in ("observer", "optimizer")}
        return cls(model=model, max_length=max_length, **prompts)


@dataclass(frozen=True)
class Optimizer:
    model: Model
    spec: OptimizerSpec

    def observe(self, examples: list[str]) -> list[str]:
        """No insights if the observer fails: the optimizer still has the examples."""
        spec, usual = self.spec, {"insights": ["A sentence of the usual length. " * 6] * MAX_INSIGHTS}
        question = Question(spec.model, spec.observer, _cases(examples), INSIGHTS, ROOM_TO_THINK, _insights, usual)
        return self.model.ask([question])[0] or []

    def propose(
        self, prompt: str, instruction: str | None, insights: list[str], examples: list[str], flaw: str | None
    ) -> str | None:
        """`flaw` is what the last proposal was rejected for."""
        spec, names = self.spec, placeholders(prompt)
        parts = [
            block("template", [prompt]),
            instruction and block("instruction", [as_data(instruction)]),
            block("insights", insights),
            _cases(examples),
            flaw and f"Your last template was thrown away: it {flaw}.",
        ]
        request = "\n\n".join(filter(None, parts))
        system = spec.optimizer.format(placeholders=", ".join(names), max_length=spec.max_length)
        # New and as long as is allowed, so that a dry run plans for the dearest search.
        longest = " ".join([*names.elements(), digest(request), "word " * spec.max_length])[: spec.max_length]
        room = ROOM_TO_THINK + spec.max_length
        question = Question(spec.model, system, request, PROPOSAL, room, _template, {"template": longest})
        return self.model.ask([question])[0]


def _cases(examples: list[str]) -> str:
    return "\n\n".join(block("example", [example]) for example in examples)


def _insights(reply: Any) -> list[str]:
    if not isinstance(reply["insights"], list):
        raise TypeError("not a list of insights")
    return [as_data(insight) for insight in reply["insights"][:MAX_INSIGHTS]]


def _template(reply: Any) -> str:
    return str.strip(reply["template"])


def flaw_of(proposal: str, prompt: str, max_length: int) -> str | None:
    """Why `proposal` cannot take the place of `prompt`, if it cannot."""
    try:
        wanted, found = placeholders(prompt), placeholders(proposal)
    except ValueError:
        return "has a stray brace"
    flaws = {
        "loses a placeholder": wanted - found,
        "adds a placeholder": found - wanted,
        "is too long": len(proposal) > max_length,
        "changes nothing": proposal == prompt,
    }
    return next((flaw for flaw, present in flaws.items() if present), None)


def placeholders(template: str) -> Counter[str]:
    """As written, so that `{history!r}` and `{history:>9999}` are not taken for `{history}`."""
    return Counter(
        f"{{{name}{f'!{conversion}' if conversion else ''}{f':{spec}' if spec else ''}}}"
        for _, name, spec, conversion in Formatter().parse(template)
        if name is not None
    )
