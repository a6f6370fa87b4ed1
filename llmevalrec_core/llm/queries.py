"""A question on its way to an answer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import from_json

from llmevalrec_core.llm.questions import Question
from llmevalrec_core.llm.replies import Reply, ReplyCache
from llmevalrec_core.llm.requests import Request

CHANCES = 2


@dataclass(eq=False)
class Query[T]:
    """A question with its request, and the replies that it has had."""

    question: Question[T]
    request: Request
    payer: str
    """The run that asks."""
    may_fail: bool = False
    """Whether a failure is expected, and so does not count against the run."""
    reply: Reply | None = None
    """The first good one."""
    answer: T | None = None
    faults: list[str] = field(default_factory=list)
    """What was wrong with each bad reply that this run got. Another run's uses up no chance."""
    _bad: set[Reply] = field(default_factory=set)

    @property
    def is_open(self) -> bool:
        return self.reply is None and not self.has_failed

    @property
    def has_failed(self) -> bool:
        return self.reply is None and len(self.faults) >= CHANCES

    @property
    def is_new(self) -> bool:
        """Whether no other run has had a bad reply to it."""
        return len(self._bad) == len(self.faults)

    def receive(self, reply: Reply) -> None:
        if self.reply is None and reply not in self._bad and (fault := self._fault_of(reply)):
            self._bad.add(reply)
            self.faults += [fault] if reply.payer == self.payer else []
            self.request = replace(self.request, is_repeat=bool(self.faults), heard=len(self._bad))

    def answer_to(self, question: Question[T]) -> T | None:
        """Questions with the same request may still read its reply in their own ways."""
        if question is self.question or self.reply is None:
            return self.answer
        return question.parse(_decoded(self.reply, question))

    def _fault_of(self, reply: Reply) -> str | None:
        if reply.stop_reason != "end_turn":
            return f"it ended with {reply.stop_reason}"
        try:
            decoded = _decoded(reply, self.question)
        except ValueError:
            return "it is not JSON"
        try:
            self.answer = self.question.parse(decoded)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            return " ".join(str(error).split())[:100] if isinstance(error, ValueError) else "it is of another shape"
        self.reply = reply
        return None


def _decoded(reply: Reply, question: Question[Any]) -> Any:
    text = re.sub(r"\A\s*```(?:json)?|```\s*\Z", "", reply.text)
    # Unlike json.loads, this refuses half a surrogate pair, which could be neither sent on nor stored.
    return _as_in_schema(from_json(text), question.schema)


def _as_in_schema(value: Any, schema: dict[str, Any]) -> Any:
    """The API does not promise the letter case of an enum's values."""
    match value, schema:
        case dict(), {"properties": inner}:
            return {name: _as_in_schema(own, inner.get(name, {})) for name, own in value.items()}
        case list(), {"items": inner}:
            return [_as_in_schema(own, inner) for own in value]
        case str(), {"enum": allowed}:
            return next((own for own in allowed if str(own).casefold() == value.casefold()), value)
    return value


def look_up(queries: Iterable[Query[Any]], cache: ReplyCache) -> None:
    by_key = {query.request.key: query for query in queries}
    for reply in cache.find(by_key):
        by_key[reply.request].receive(reply)


def still_open(queries: Iterable[Query[Any]]) -> list[Query[Any]]:
    """The first are the trial calls. So they are new, and by their hashes not all about one reader."""
    unanswered = [query for query in queries if query.is_open]
    return sorted(unanswered, key=lambda query: (not query.is_new, query.request.key))
