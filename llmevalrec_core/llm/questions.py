"""What callers ask of a model, and how it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Question[T]:
    model: str
    system: str
    prompt: str
    schema: dict[str, Any]
    """The JSON Schema of the reply."""
    max_tokens: int
    parse: Callable[[Any], T]
    """Makes the answer from the decoded reply. A bad reply raises ValueError, TypeError or LookupError."""
    example: Any
    """A decoded reply of the usual length, which `parse` accepts. A dry run goes on with it."""


class Model(Protocol):
    def ask[T](self, questions: Sequence[Question[T]]) -> list[T | None]:
        """The answers, in order. One that failed is None, and must be left out, never given a default."""


def object_of(**properties: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these properties."""
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
