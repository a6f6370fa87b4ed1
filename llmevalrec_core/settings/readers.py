"""Who plays the readers."""

from typing import Literal, Self

from pydantic import Field, model_validator

from llmevalrec_core.settings.llm import LLMSettings

AgentName = Literal["embedded", "claude", "similarity", "random"]
ProfilerName = Literal["embedded", "claude"]

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2:int8"


class ReaderSettings(LLMSettings):
    agent: AgentName = "embedded"
    """Who plays the readers. `embedded` needs no key; `similarity` and `random` are baselines."""
    prompt: str | None = None
    """Name of the Claude agent's prompt, as `llmevalrec prompts` lists it. By default the promoted one."""
    profiler: ProfilerName = "embedded"
    """Who writes the readers' profiles. Claude's cost more, and have predicted clicks no better."""
    grade: Literal["sample", "all"] = "sample"
    """Whether Claude grades a sample that fits --max-cost, and so corrects the embedded agent, or every impression."""
    embedder: str = DEFAULT_EMBEDDER
    """Sentence embedding model: one that fastembed lists, or a Hugging Face name. With :int8, its quantized file."""
    shard_size: int = Field(default=250, ge=1)
    """Users in a task, on the busiest day. Results do not depend on it."""

    @model_validator(mode="after")
    def _prompt_has_a_use(self) -> Self:
        if self.prompt and self.agent != "claude":
            raise ValueError(f"The {self.agent} agent has no prompt, so --prompt needs --agent claude")
        return self

    @property
    def claude_roles(self) -> int:
        return [self.profiler, self.agent].count("claude")

    @property
    def arms(self) -> int:
        """How many times the readers live through the simulated days."""
        return 1
