"""Simulated dialogues: a system and the seeker take turns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from llmevalrec_core.dialogue.dialogues import Dialogue, Turn
from llmevalrec_core.dialogue.scores import BASELINES
from llmevalrec_core.dialogue.seeker import Seeker, SkipReason, was_offered
from llmevalrec_core.dialogue.systems import System
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.llm import Models

FEWEST_TURNS, MOST_TURNS = 3, 5
PERSUASIVENESS = list(range(BASELINES["persuasiveness"] + 1))
SCHEMA = object_of(why={"type": "string"}, score={"type": "integer", "enum": PERSUASIVENESS})
EXAMPLE = {"why": "word " * 20, "score": 1}


@dataclass(frozen=True)
class DialoguePrompts:
    """The models and their prompts. A task takes them as an argument, so that their text is in its key."""

    speaker: str
    judge: str
    seeker: str
    reminder: str
    recommender: str
    persuasiveness: str

    @classmethod
    def load(cls, models: Models) -> Self:
        seeker, reminder, recommender = map(load_prompt, ["seeker", "seeker_again", "recommender"])
        persuasiveness = load_prompt("persuasiveness").format(material=load_prompt("judge_material"))
        return cls(models.speaker, models.judge, seeker, reminder, recommender, persuasiveness)


def converse(openings: Sequence[Dialogue], system: System, seeker: Seeker) -> tuple[list[Dialogue], Counter[str]]:
    """A turn is a message and the reply to it. From the third on, a dialogue ends once a target has been offered."""
    going, ended, skipped = list(openings), dict[str, Dialogue](), Counter[str]()
    for turn in range(1, MOST_TURNS + 1):
        # The system gets the messages alone: a dialogue holds its targets.
        replies = system.reply([dialogue.messages for dialogue in going])
        going = _extended(going, [reply or SkipReason.NO_REPLY for reply in replies], skipped)
        ended |= {own.id: own for own in going if turn == MOST_TURNS or (turn >= FEWEST_TURNS and was_offered(own))}
        going = [dialogue for dialogue in going if dialogue.id not in ended]
        going = _extended(going, seeker.speak(going), skipped)
        if not going:
            break
    return [ended[opening.id] for opening in openings if opening.id in ended], skipped


def with_persuasiveness(dialogues: Sequence[Dialogue], model: Model, model_name: str, prompt: str) -> list[Dialogue]:
    """The targets are not shown, so that this measures the reasons given and recall the items."""
    texts = (dialogue.model_copy(update={"targets": []}).shown() for dialogue in dialogues)
    scores = model.ask([Question(model_name, prompt, text, SCHEMA, 200, _score, EXAMPLE) for text in texts])
    return [own.model_copy(update={"persuasiveness": score}) for own, score in zip(dialogues, scores, strict=True)]


def _extended(dialogues: list[Dialogue], turns: Sequence[Turn | SkipReason], skipped: Counter[str]) -> list[Dialogue]:
    skipped.update(turn.value for turn in turns if isinstance(turn, SkipReason))
    return [
        dialogue.model_copy(update={"messages": [*dialogue.messages, turn]})
        for dialogue, turn in zip(dialogues, turns, strict=True)
        if isinstance(turn, Turn)
    ]


def _score(reply: Any) -> float:
    return float(PERSUASIVENESS.index(reply["score"]))
