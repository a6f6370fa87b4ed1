"""A made-up log, and a stand-in whose accuracy on it depends on the prompt by a known amount.

Every slate holds the same ten stories, and everyone clicks story 0. The stand-in gives each story another grade, so
an impression's AUC is the clicked one's grade over 9. That grade is binomial, with the prompt's true AUC as its mean.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
import polars as pl

from llmevalrec_core.agents.claude import ClaudeAgent
from llmevalrec_core.agents.embedded import RandomAgent
from llmevalrec_core.agents.spec import AgentSpec
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import NO_POOL, NO_POSITIONS, history_columns
from llmevalrec_core.gues.clicks import ClickProblem
from llmevalrec_core.gues.optimizer import Optimizer, OptimizerSpec
from llmevalrec_core.gues.outcome import find_prompt
from llmevalrec_core.gues.search import LocalWorkers
from llmevalrec_core.gues.split import split_cases
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.randomness import generator
from llmevalrec_core.settings.readers import ReaderSettings
from llmevalrec_core.users.profiles import EmbeddedProfiler, profiled
from tests.support.replies import graded, plausible_reply, prompt_of, slates_of, tagged

STORIES = [f"Story {number}" for number in range(10)]
WAYS = [f"way{number}" for number in range(1, 5)]
"""Instructions, one for each episode of a default search."""
BASE = 0.7
DIFFICULTY = 0.03**0.5
"""Half the readers are this much easier, and half harder. It brings the paired SD of two prompts' AUCs to 0.2."""


def made_up_log(readers, day=4):
    """The articles, and one impression for each reader."""
    names = [f"Reader {number}" for number in range(readers)]
    articles = pl.DataFrame({"title": [*STORIES, *names]}).with_columns(
        article_id=pl.col("title").str.replace(" ", ""),
        category=pl.lit("news"),
        topic=pl.lit(""),
        entities=pl.lit([], pl.List(pl.String)),
    )
    ids = articles["article_id"]
    log = pl.DataFrame({"impression_id": ids[10:], "user_id": "U" + ids[10:]}).with_columns(
        NO_POSITIONS,
        *NO_POOL,
        *history_columns(pl.concat_list("impression_id")),
        shuffled=False,
        time=datetime(2024, 3, day, tzinfo=UTC),
        candidates=ids[:10].to_list(),
        clicked=[True] + [False] * 9,
    )
    return articles, log


def variant_of(prompt):
    """Such as `way2-3`: the third proposal in a row under that instruction."""
    return match[1] if (match := re.search(r"Variant (\S+)", prompt)) else "start"


@dataclass
class PromptedClaude:
    """Call it as the HTTP stand-in's `respond`, or use it as a `Model` in this process."""

    gain: Callable[[str], float]
    """A variant's true AUC, less `BASE`."""
    readers: int
    seed: int = 0
    calls: int = 0
    _grades: dict = field(default_factory=dict)

    def __call__(self, request):
        prompt = prompt_of(request)
        if "<template>" in prompt:
            return {"template": self.proposal(prompt)}
        if "<example>" in prompt:
            return {"insights": ["It overrates <b>bold</b> claims."]}
        if not (slates := slates_of(request)):
            return plausible_reply(request)
        top = int(self.grades(variant_of(prompt))[int(re.search(r"Reader (\d+)", prompt)[1])])
        others = (grade for grade in range(10) if grade != top)
        return graded([[top if line.endswith(STORIES[0]) else next(others) for line in slates[0]]])

    def ask(self, questions):
        self.calls += len(questions)
        return [self._answer(question) for question in questions]

    def grades(self, variant):
        if variant not in self._grades:
            ease = BASE + self.gain(variant) + DIFFICULTY * (-1) ** np.arange(self.readers)
            self._grades[variant] = generator("grades", self.seed, variant).binomial(9, ease.clip(0, 1))
        return self._grades[variant]

    def proposal(self, prompt):
        ((way,),) = tagged("instruction", prompt) or [["none"]]
        way, (last_way, _, step) = way.replace(" ", ""), variant_of(prompt).rpartition("-")
        return f"Variant {way}-{int(step) + 1 if way == last_way else 1}\n\n{load_prompt('reader')}"

    def _answer(self, question):
        try:
            return question.parse(self({"messages": [{"content": question.prompt}]}))
        except ValueError, TypeError, LookupError:
            return None


def search_in_process(claude, settings):
    articles, log = made_up_log(claude.readers)
    catalogue = Catalogue(articles)
    cases = profiled(Slates(split_cases(log, settings), catalogue), EmbeddedProfiler())
    role = AgentSpec.of_agent(ReaderSettings(agent="claude"))

    def agent_with(prompt):
        return ClaudeAgent(claude, role.model, prompt, role.prompts[1], RandomAgent())

    problem = ClickProblem(Slates(cases, catalogue), agent_with, settings.loss)
    workers = LocalWorkers(problem, Optimizer(claude, OptimizerSpec.of("optimizer", settings.max_length)))
    return find_prompt(load_prompt("reader"), cases, workers, settings)
