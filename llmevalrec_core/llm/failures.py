"""When questions that got no usable reply end a run.

Failures come in bunches: a headline that Claude refuses is in many slates of one day. So they are always judged
against the questions of the whole run, those to come included.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import sqrt
from typing import Any

from llmevalrec_core.errors import ModelError
from llmevalrec_core.llm.queries import Query
from llmevalrec_core.llm.usage import Usage

TRIAL_QUESTIONS = 4
"""So many are asked at a time until one is answered. If so many fail before that, there is no use in going on."""
LONG_TRIAL = 25
"""So many may fail if the cache has shown that the prompt can work."""
FEWEST_JUDGED = 100
"""The share is taken of at least so many questions, lest one refusal end a small run."""
FEWEST_EXPECTED = 500


class TooManyFailures(ModelError):
    pass


@dataclass
class FailureLimit:
    """Each system prompt has a trial of its own."""

    share: float
    expected: int = 0
    """About how many questions the whole run has, if that is known."""
    known_to_work: set[str] = field(default_factory=set)
    """The system prompts with a good reply, paid for or cached."""
    _passed: set[str] = field(default_factory=set)
    _failed_on_trial: Counter[str] = field(default_factory=Counter)
    _asked: set[str] = field(default_factory=set)
    _failed: set[str] = field(default_factory=set)

    def note_questions(self, queries: Iterable[Query[Any]]) -> None:
        for query in queries:
            self._asked.add(query.request.key)
            if query.reply:
                self.known_to_work.add(query.question.system)

    def note_reply(self, query: Query[Any]) -> None:
        """Raises once the questions to come cannot make up for the failures."""
        system = query.question.system
        if query.reply:
            self._passed.add(system)
            self.known_to_work.add(system)
        if not query.has_failed or query.may_fail or query.request.key in self._failed:
            return
        self._failed.add(query.request.key)
        cause = f" (the last because {query.faults[-1]})"
        # All that a rerun has left to ask may be what was refused the last time.
        self._failed_on_trial[system] += system not in self._passed and query.is_new
        trial = LONG_TRIAL if system in self.known_to_work else TRIAL_QUESTIONS
        if self.share < 0.5 and self._failed_on_trial[system] >= trial:
            raise TooManyFailures(f"The {trial} trial questions got no usable reply{cause}. There is no verdict.")
        allowed = self.share * max(len(self._asked), self.expected, FEWEST_EXPECTED)
        if len(self._failed) > allowed + 4 * sqrt(allowed):  # The number to come is rough, hence the margin.
            raise self._too_many(len(self._failed), len(self._asked), cause)

    def check_whole_run(self, usage: Usage) -> None:
        failed, asked = usage.failed - usage.excused, usage.questions
        if failed > self.share * max(asked, FEWEST_JUDGED) or (self.share < 1 and failed == asked > 0):
            raise self._too_many(failed, asked)

    def _too_many(self, failed: int, asked: int, cause: str = "") -> TooManyFailures:
        return TooManyFailures(
            f"{failed:,} of {asked:,} questions got no usable reply{cause}, which is over --max-failures "
            f"{self.share:g}. There is no verdict."
        )
