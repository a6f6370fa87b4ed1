"""Made-up dialogues, and what the stand-in answers to the prompts of `judge` and `converse`."""

import json
import re
import zlib

from llmevalrec_core.dialogue.dialogues import Dialogue, Turn
from llmevalrec_core.dialogue.judge import FACTORS
from tests.support.replies import prompt_of

ITEMS = {
    "Moon Harbour (1999)": "astronauts stranded in orbit repair a rocket",
    "The Quiet Orchard (2004)": "a widow falls in love with a farmer",
    "Iron Saddle (1971)": "a sheriff hunts cattle thieves across the desert",
    "Night Lodger (2015)": "a ghost haunts a seaside hotel",
}


def dialogue(*texts, **fields):
    """The user and the system by turns."""
    turns = [Turn(role=("user", "assistant")[n % 2], content=text) for n, text in enumerate(texts)]
    return Dialogue(**{"id": "d", "system": "ours", "user": "u", "messages": turns} | fields)


def write_lines(path, entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return str(path)


def write_openings(folder, count):
    """seeds.jsonl and items.json, in iEvaLM's layout."""
    items = {str(n): {"name": name, "plot": plot, "imdb_id": "tt1"} for n, (name, plot) in enumerate(ITEMS.items())}
    (folder / "items.json").write_text(json.dumps(items))
    targets = [[*ITEMS][n % len(ITEMS)] for n in range(count)]
    seeds = [{"dialog_id": n, "context": [f"Hello {n}. Any film?"], "rec": [name]} for n, name in enumerate(targets)]
    return write_lines(folder / "seeds.jsonl", seeds)


def reading(overall, **factors):
    scores = {name: {"why": f"the {name} was so", "score": str(factors.get(name, 2))} for name in FACTORS}
    return scores | {"overall": {"why": "on the whole", "score": overall}}


def plausible(prompt, schema):
    """Likes a system that says `because`. The seeker tells the plot of what it wants."""
    fields, score = schema["properties"], 20 + 50 * ("because" in prompt) + zlib.crc32(prompt.encode()) % 15
    if "overall" in fields:
        return reading(score, recoverability="n/a", explainability=score // 25)
    if "message" in fields:
        return {"message": "Something where " + re.search(r"<wanted>.*?plot: (.{0,50}).*</wanted>", prompt)[1]}
    if "recommendations" in fields:
        return {"content": "Try Moon Harbour, because it is tense.", "recommendations": ["Moon Harbour"]}
    return {"why": "as I see it", "score": 2 * ("because" in prompt) if "enum" in fields["score"] else score}


def dialogue_reply(request):
    return plausible(prompt_of(request), request["output_config"]["format"]["schema"])


class Scripted:
    """A model that answers with `respond(question)`, and fails where the reply does not parse."""

    def __init__(self, respond=lambda question: plausible(question.prompt, question.schema)):
        self.respond, self.questions = respond, []

    def ask(self, questions):
        self.questions += questions
        return [self._answer(question) for question in questions]

    def _answer(self, question):
        question.parse(question.example)
        try:
            return question.parse(self.respond(question))
        except ValueError, TypeError, LookupError:
            return None
