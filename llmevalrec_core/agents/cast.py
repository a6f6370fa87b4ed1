"""Chooses who plays the readers."""

from typing import Self

from llmevalrec_core.agents import ClickAgent
from llmevalrec_core.agents.claude import ClaudeAgent
from llmevalrec_core.agents.embedded import EmbeddedAgent, RandomAgent, SimilarityAgent
from llmevalrec_core.data.past import Past
from llmevalrec_core.llm.questions import Model
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.settings.base import Settings
from llmevalrec_core.settings.readers import AgentName, ReaderSettings
from llmevalrec_core.users.claude import ClaudeProfiler
from llmevalrec_core.users.profiles import EmbeddedProfiler, Profiler


class Role(Settings):
    """All that decides how a profiler or an agent behaves, and so all that its cache keys need."""

    player: AgentName
    model: str = ""
    prompts: tuple[str, ...] = ()

    @classmethod
    def of_profiler(cls, settings: ReaderSettings) -> Self:
        if settings.profiled_by != "claude":
            return cls(player="embedded")
        return cls(player="claude", model=settings.models.profiler, prompts=(load_prompt("profiler"),))

    @classmethod
    def of_agent(cls, settings: ReaderSettings, template: str | None = None) -> Self:
        """Without a `template`, Claude gets the built-in one."""
        if settings.agent != "claude":
            return cls(player=settings.agent)
        prompts = (template or load_prompt("reader"), load_prompt("reader_format"))
        return cls(player="claude", model=settings.models.reader, prompts=prompts)

    def with_template(self, template: str) -> Self:
        return self.model_copy(update={"prompts": (template, *self.prompts[1:])})


def cast_profiler(role: Role, model: Model) -> Profiler:
    return ClaudeProfiler(model, role.model, *role.prompts) if role.player == "claude" else EmbeddedProfiler()


def cast_agent(role: Role, past: Past, model: Model) -> ClickAgent:
    match role.player:
        case "claude":
            template, reply_format = role.prompts
            return ClaudeAgent(model, role.model, template, reply_format, EmbeddedAgent(past))
        case "embedded":
            return EmbeddedAgent(past)
        case "similarity":
            return SimilarityAgent()
        case "random":
            return RandomAgent()
