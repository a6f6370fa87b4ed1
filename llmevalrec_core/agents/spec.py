"""Chooses who plays the readers."""

from typing import Self

from llmevalrec_core.agents import ClickAgent
from llmevalrec_core.agents.claude import ClaudeAgent
from llmevalrec_core.agents.embedded import EmbeddedAgent, RandomAgent, SimilarityAgent
from llmevalrec_core.data.article_stats import ArticleStats
from llmevalrec_core.llm.questions import Model
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.base import Settings
from llmevalrec_core.settings.readers import AgentName, ReaderSettings
from llmevalrec_core.users.profiles import ClaudeProfiler, EmbeddedProfiler, Profiler


class AgentSpec(Settings):
    """All that decides how a profiler or an agent behaves, and so all that its cache keys need."""

    kind: AgentName
    model: str = ""
    prompts: tuple[str, ...] = ()

    @classmethod
    def of_profiler(cls, settings: ReaderSettings) -> Self:
        if settings.profiler != "claude":
            return cls(kind="embedded")
        return cls(kind="claude", model=settings.models.profiler, prompts=(load_prompt("profiler"),))

    @classmethod
    def of_agent(cls, settings: ReaderSettings, template: str | None = None) -> Self:
        """Without a `template`, Claude gets the built-in one."""
        if settings.agent != "claude":
            return cls(kind=settings.agent)
        prompts = (template or load_prompt("reader"), load_prompt("reader_format"))
        return cls(kind="claude", model=settings.models.reader, prompts=prompts)

    def with_template(self, template: str) -> Self:
        return self.model_copy(update={"prompts": (template, *self.prompts[1:])})


def make_profiler(spec: AgentSpec, model: Model) -> Profiler:
    return ClaudeProfiler(model, spec.model, *spec.prompts) if spec.kind == "claude" else EmbeddedProfiler()


def make_agent(spec: AgentSpec, stats: ArticleStats, model: Model) -> ClickAgent:
    match spec.kind:
        case "claude":
            template, reply_format = spec.prompts
            return ClaudeAgent(model, spec.model, template, reply_format, EmbeddedAgent(stats))
        case "embedded":
            return EmbeddedAgent(stats)
        case "similarity":
            return SimilarityAgent()
        case "random":
            return RandomAgent()
