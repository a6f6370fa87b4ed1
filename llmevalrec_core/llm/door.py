"""The one way to the model: the reply cache first, then live calls, a batch, or a dry run's examples."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from llmevalrec_core.llm.account import Paused, Share, account_of, out_of_money
from llmevalrec_core.llm.cases import Case
from llmevalrec_core.llm.failures import TRIAL_QUESTIONS, check_so_far, check_trial
from llmevalrec_core.llm.line import line_named
from llmevalrec_core.llm.questions import Question, T
from llmevalrec_core.llm.replies import Reply, ReplyCache
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store import open_store


class Door:
    """In a stage, `settings` holds one task's share of the budget, and the number of questions `expected` in the run.

    The failures of a door that `forgives` do not count against the run.
    """

    def __init__(self, store: str, settings: LLMSettings, *, expected: int = 0, forgives: bool = False) -> None:
        self.store, self.settings, self.usage = store, settings, Usage()
        self._account, self._cache = account_of(settings), ReplyCache(store)
        self._expected, self._forgives = settings.expected if isinstance(settings, Share) else expected, forgives
        self._failed = self._failed_on_trial = 0
        self._systems: set[str] = set()

    def ask(self, questions: Sequence[Question[T]]) -> list[T | None]:
        systems = Counter(question.system for question in questions)
        requests = [Request.of(question, systems[question.system] > 1) for question in questions]
        cases = {request.key: Case(question, request) for question, request in zip(questions, requests, strict=True)}
        self.usage += Usage(questions=len(questions))
        self._try_if_new(set(systems))
        self._pick_up(cases)
        self._look_up(cases)
        if self.settings.dry_run:
            self._plan(cases)
        elif self.settings.batch:
            self._ask_in_batches(cases)
        else:
            self._ask_live(_open(cases))
        failed = sum(cases[request.key].has_failed for request in requests)
        paid = sum(case.is_paid and not case.has_failed for case in cases.values())
        excused = failed if self._forgives else 0
        self.usage += Usage(cached=len(questions) - paid - failed, failed=failed, excused=excused)
        return [cases[request.key].answer_to(question) for question, request in zip(questions, requests, strict=True)]

    def _try_if_new(self, systems: set[str]) -> None:
        """A stage says which steps are on trial. Without one, each new system prompt is."""
        if not self._account.in_stage and systems - self._systems:
            self._account.on_trial, self._account.has_answer, self._failed_on_trial = True, False, 0
            self._systems |= systems

    def _pick_up(self, cases: dict[str, Case[Any]]) -> None:
        """A batch that an earlier run left behind is billed all the same."""
        is_live = self.settings.provider == "anthropic" and not (self.settings.batch or self.settings.dry_run)
        if is_live and open_store(self.store).listing("batches"):
            from llmevalrec_core.llm.batches import Batches

            Batches(self.store, self.settings).pick_up(cases)

    def _look_up(self, cases: dict[str, Case[Any]]) -> None:
        for reply in self._cache.find(cases):
            self._settle(cases[reply.request], reply)

    def _plan(self, cases: dict[str, Case[Any]]) -> None:
        for case in _open(cases):
            key, example = case.request.key, case.question.example
            case.hear(Reply(key, "", "end_turn", json.dumps(example)), is_of_this_run=False)
            if key not in self._account.planned:
                self._account.planned[key], case.is_paid = case.request.planned(self.settings, example), True
                self.usage += self._account.planned[key]

    def _ask_live(self, cases: Sequence[Case[Any]]) -> None:
        if not cases:
            return
        from llmevalrec_core.llm.live import LiveCalls

        settings = self.settings.model_copy(update={"batch": False})
        with line_named(self._account.line, settings.provider, settings.in_flight) as line:
            LiveCalls(line, settings, self._account, self._settle).run(cases, self._cache)
        if unasked := [case.request.most(settings) for case in cases if case.is_open]:
            self._account.needs = max(unasked)
            raise Paused if self._account.in_stage else out_of_money(settings.max_cost, self.usage.cost_usd)

    def _ask_in_batches(self, cases: dict[str, Case[Any]]) -> None:
        account = self._account
        # A batch can take a day to show that a prompt does not work.
        if account.on_trial and len(_open(cases)) == len(cases) > TRIAL_QUESTIONS:
            self._ask_live(_open(cases)[:TRIAL_QUESTIONS])
        while wanted := [case.request for case in _open(cases)]:
            if account.in_stage:
                account.wanted = wanted
                raise Paused
            from llmevalrec_core.llm.batches import Batches

            payers, money = dict.fromkeys(cases, account.payer), self.settings.max_cost - account.spent.cost_usd
            if Batches(self.store, self.settings).answer(payers, wanted, money) is None:
                raise out_of_money(self.settings.max_cost, self.usage.cost_usd)
            self._look_up(cases)

    def _settle(self, case: Case[Any], reply: Reply) -> None:
        account, was_open = self._account, case.is_open
        case.hear(reply, account.is_of_this_run(reply))
        account.has_answer |= case.text is not None
        if account.enter(reply):
            self.usage += reply.usage
            case.is_paid = True
            account.on_trial &= case.text is None
        if was_open and case.has_failed and not self._forgives:
            self._count_failure(case)

    def _count_failure(self, case: Case[Any]) -> None:
        account, share, fault = self._account, self.settings.max_failures, case.faults[-1]
        self._failed += 1
        if account.on_trial and case.is_new:  # All that a rerun has left to ask may be what was refused the last time.
            self._failed_on_trial += 1
            check_trial(self._failed_on_trial, account.has_answer, share, fault)
        check_so_far(self._failed, self.usage.questions, self._expected, share, fault)


def _open(cases: dict[str, Case[Any]]) -> list[Case[Any]]:
    """The first are the trial calls. So they are new, and by their hashes not all about one reader."""
    unanswered = [case for case in cases.values() if case.is_open]
    return sorted(unanswered, key=lambda case: (not case.is_new, case.request.key))
