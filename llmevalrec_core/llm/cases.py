"""A question on its way to an answer."""

from dataclasses import dataclass, field, replace

from pydantic_core import from_json

from llmevalrec_core.llm.questions import Question
from llmevalrec_core.llm.replies import Reply
from llmevalrec_core.llm.requests import Request

CHANCES = 2


@dataclass(eq=False)
class Case[T]:
    question: Question[T]
    request: Request
    text: str | None = None
    """The first good reply."""
    answer: T | None = None
    faults: list[str] = field(default_factory=list)
    """What was wrong with each bad reply that this run got."""
    is_paid: bool = False
    _bad: set[Reply] = field(default_factory=set)

    @property
    def is_open(self) -> bool:
        return self.text is None and not self.has_failed

    @property
    def has_failed(self) -> bool:
        return self.text is None and len(self.faults) >= CHANCES

    @property
    def is_new(self) -> bool:
        """Whether no other run has had a bad reply to it."""
        return len(self._bad) == len(self.faults)

    def hear(self, reply: Reply, is_of_this_run: bool) -> None:
        """Another run's bad reply uses up no chance."""
        if self.text is None and reply not in self._bad and (fault := self._fault_of(reply)):
            self._bad.add(reply)
            self.faults += [fault] if is_of_this_run else []
            self.request = replace(self.request, is_repeat=bool(self.faults), heard=len(self._bad))

    def answer_to(self, question: Question[T]) -> T | None:
        """Questions with the same request may still read its reply in their own ways."""
        if question is self.question or self.text is None:
            return self.answer
        return question.parse(from_json(self.text))

    def _fault_of(self, reply: Reply) -> str | None:
        if reply.stop_reason != "end_turn":
            return f"it ended with {reply.stop_reason}"
        try:
            # Unlike json.loads, this refuses half a surrogate pair, which could be neither sent on nor stored.
            decoded = from_json(reply.text)
        except ValueError:
            return "it is not JSON"
        try:
            self.answer = self.question.parse(decoded)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            return " ".join(str(error).split())[:100] if isinstance(error, ValueError) else "it is of another shape"
        self.text = reply.text
        return None
