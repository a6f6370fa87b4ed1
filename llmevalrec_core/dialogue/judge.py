"""The judge: one call scores CoRE's twelve factors, and a panel may then debate the overall score.

The factors' names are the paper's; the rubrics, in prompts/judge.txt, are ours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from pydantic import Field

from llmevalrec_core.dialogue.dialogues import Dialogue, Record
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import as_data, block, load_prompt

DIMENSIONS = {
    "Dialogue actions": ("coherence", "recoverability", "proactiveness"),
    "Language": ("grammar", "naturalness", "appropriateness"),
    "Recommended items": ("effectiveness", "novelty", "diversity"),
    "Response content": ("semantic_relevance", "explainability", "groundedness"),
}
FACTORS = [factor for factors in DIMENSIONS.values() for factor in factors]
TOP_FACTOR = 4
TOP_OVERALL = 100
NOT_APPLICABLE = "n/a"
SCORES = ["overall", *FACTORS]


ROLES = ["common_user", "domain_expert", "linguist", "hci_expert"]
AGREEMENT = 10
"""The panel agrees when its scores lie within this many points."""

GRADES = {str(score): score for score in range(TOP_FACTOR + 1)} | {NOT_APPLICABLE: None}
OPINION = object_of(why={"type": "string"}, score={"type": "integer"})
FACTOR = object_of(why={"type": "string"}, score={"type": "string", "enum": list(GRADES)})
READING = object_of(**dict.fromkeys(FACTORS, FACTOR), overall=OPINION)
OPINION_EXAMPLE = {"why": "word " * 25, "score": 50}
READING_EXAMPLE = {factor: {"why": "word " * 12, "score": "2"} for factor in FACTORS} | {"overall": OPINION_EXAMPLE}


class FactorScore(Record):
    why: str
    score: int | None
    """None where the factor is not applicable."""


class Opinion(Record):
    why: str
    score: int = Field(ge=0, le=TOP_OVERALL, strict=True)


class Judgement(Record):
    factors: dict[str, FactorScore]
    first: Opinion
    """The overall score of the call that scored the factors. The panel does not see it."""
    debate: list[dict[str, Opinion]] = Field(default_factory=list)
    """What each role said, round by round."""

    @property
    def overall(self) -> float:
        return fmean(self._last_scores) if self.debate else self.first.score

    @property
    def agreed(self) -> bool:
        return bool(self.debate) and max(self._last_scores) - min(self._last_scores) <= AGREEMENT

    @property
    def _last_scores(self) -> list[int]:
        return [opinion.score for opinion in self.debate[-1].values()]


@dataclass(frozen=True)
class Rubrics:
    """The system prompts. A task takes them as an argument, so that their text is in its key."""

    factors: str
    roles: dict[str, str]

    @classmethod
    def load(cls) -> Self:
        shared = {name: load_prompt(f"judge_{name}") for name in ("material", "overall")}
        roles = {role: load_prompt("debate").format(role=load_prompt(f"debate_{role}"), **shared) for role in ROLES}
        return cls(load_prompt("judge").format(**shared), roles)


@dataclass(frozen=True)
class Judge:
    model: Model
    model_name: str
    rubrics: Rubrics
    rounds: int
    """The cap on rounds of debate. With 0, a dialogue takes one call."""

    def judge(self, dialogues: Sequence[Dialogue]) -> list[Judgement | None]:
        """None where any call failed: the mean of three panellists would be another measure."""
        texts = [dialogue.shown() for dialogue in dialogues]
        judgements = self.model.ask([self._reading(text) for text in texts])
        for _ in range(self.rounds):
            unsettled = {place: own for place, own in enumerate(judgements) if own and not own.agreed}
            questions = [self._opinion(role, texts[place], own) for place, own in unsettled.items() for role in ROLES]
            opinions = iter(self.model.ask(questions))
            for place, own in unsettled.items():
                said = {role: next(opinions) for role in ROLES}
                heard = all(said.values())
                judgements[place] = own.model_copy(update={"debate": [*own.debate, said]}) if heard else None
        return judgements

    def _reading(self, text: str) -> Question[Judgement]:
        return Question(self.model_name, self.rubrics.factors, text, READING, 1500, _judgement, READING_EXAMPLE)

    def _opinion(self, role: str, text: str, so_far: Judgement) -> Question[Opinion]:
        rounds = (block("round", map(_line, said.items())) for said in so_far.debate)
        prompt = "\n".join([text, block("factors", map(_line, so_far.factors.items())), *rounds])
        # A dry run's panel never agrees, so that it plans for the most that a debate can cost.
        example = OPINION_EXAMPLE | {"score": ROLES.index(role) * AGREEMENT}
        system = self.rubrics.roles[role]
        return Question(self.model_name, system, prompt, OPINION, 300, Opinion.model_validate, example)


def _judgement(reply: Any) -> Judgement:
    factors = {name: FactorScore(why=reply[name]["why"], score=GRADES[reply[name]["score"]]) for name in FACTORS}
    return Judgement(factors=factors, first=reply["overall"])


def _line(entry: tuple[str, FactorScore | Opinion]) -> str:
    name, said = entry
    return f"{name} {NOT_APPLICABLE if said.score is None else said.score}: {as_data(said.why)}"
