"""When questions that got no usable reply end a run.

Failures come in bunches: a headline that Claude refuses is in many slates of one day. So they are always judged
against the questions of the whole run, those to come included.
"""

from math import sqrt

from llmevalrec_core.errors import ModelError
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


def check_trial(failed: int, has_answer: bool, share: float, fault: str) -> None:
    if share < 0.5 and failed >= (LONG_TRIAL if has_answer else TRIAL_QUESTIONS):
        raise TooManyFailures(
            f"The {failed} trial questions got no usable reply (the last because {fault}). There is no verdict."
        )


def check_so_far(failed: int, asked: int, expected: int, share: float, fault: str = "") -> None:
    """Raises once the questions to come cannot make up for the failures. Their number is rough, hence the margin."""
    allowed = share * max(asked, expected, FEWEST_EXPECTED)
    if failed > allowed + 4 * sqrt(allowed):
        raise _too_many(failed, asked, share, fault)


def check_whole_run(usage: Usage, share: float) -> None:
    failed, asked = usage.failed - usage.excused, usage.questions
    if failed > share * max(asked, FEWEST_JUDGED) or (share < 1 and failed == asked > 0):
        raise _too_many(failed, asked, share)


def _too_many(failed: int, asked: int, share: float, fault: str = "") -> TooManyFailures:
    cause = f" (the last because {fault})" if fault else ""
    return TooManyFailures(
        f"{failed:,} of {asked:,} questions got no usable reply{cause}, which is over --max-failures {share:g}. "
        "There is no verdict."
    )
