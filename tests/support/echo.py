"""Questions whose right answer is known, for testing the way to Claude apart from any prompt."""

from llmevalrec_core.llm.questions import Question, object_of
from tests.support.replies import prompt_of

SCHEMA = object_of(double={"type": "integer"})


def doubling(numbers, model="claude-haiku-5-5", system="Double the number."):
    return [Question(model, system, str(number), SCHEMA, 20, _parse, {"double": -1}) for number in numbers]


def usage(model):
    return sum(model.planned.values(), model.asked + model.claude.budget.paid)


def doubled(numbers):
    return [2 * number for number in numbers]


def number_of(request):
    return int(prompt_of(request))


def double(request):
    return {"double": 2 * number_of(request)}


def _parse(reply):
    return int(reply["double"])
